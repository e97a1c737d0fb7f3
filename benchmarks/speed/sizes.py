"""The switch between a real run and ``--quick``."""

quick = False


def sized[T](full: T, tiny: T) -> T:
    return tiny if quick else full


def genes(full: int) -> int:
    """This many genes, or a few hundred."""
    return sized(full, min(full, 300 + full // 1000))
