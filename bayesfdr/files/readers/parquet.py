"""Parquet tables."""

import pandas as pd
import pyarrow as pa

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.cells import label
from bayesfdr.files.readers.source import Source


def read_parquet(source: Source) -> pd.DataFrame:
    """Read the columns of numbers and text. An index that pandas stored comes first, as in its text files."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(source.data))
        facts, schema = file.metadata, file.schema_arrow
        limits.check_shape(facts.num_rows, facts.num_columns, source.name)
        size = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
        limits.check("unpacked bytes", size, source.name)
        table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {source.name}, which is damaged or cut short: {error}") from error
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    flat = [j for j, field in enumerate(schema) if not pa.types.is_nested(field.type)]
    table = table.select(sorted(flat, key=lambda j: schema[j].name not in index))
    frame = table.to_pandas(ignore_metadata=True)
    names = ["" if name.startswith("__index_level_") else label(name) for name in table.column_names]
    if not names:
        raise InputError(f"{source.name} holds no table. Export or download it again.")
    return frame.set_axis(names, axis=1)
