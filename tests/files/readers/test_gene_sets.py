import gzip

import pandas as pd
import pytest

from bayesfdr import InputError
from bayesfdr.sets.collection import collected

SETS = {
    "Repair, late": ["TP53", "ATM", "BRCA1"],
    "5' cap": ["EIF4E", "TP53", "NCBP1", "NCBP2", "RNMT", "CMTR1"],
}
LONG = pd.DataFrame([(name, gene) for name in SETS for gene in SETS[name]], columns=["set", "gene"])


def gmt(description, member="{}", end="\n"):
    return "".join("\t".join([name, description, *map(member.format, SETS[name])]) + end for name in SETS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("msigdb.gmt", gmt("https://example.org/card")),
        ("reactome.gmt", gmt("R-HSA-1")),
        ("reactome.txt", gmt("R-HSA-1")),
        ("enrichr.txt", gmt("", end="\t\n")),
        ("weighted.txt", gmt("", "{},1.0")),
        ("windows.gmt", ("# mine\r\n\r\n" + gmt("na", end="\t\t\r\n")).encode("utf-16")),
        ("packed.gmt.gz", gzip.compress(gmt("na").encode(), mtime=0)),
        ("excel.gmt", '"Repair, late",x,TP53,ATM,BRCA1,,,\n5\' cap,x,EIF4E,TP53,NCBP1,NCBP2,RNMT,CMTR1\n'),
        ("bare.tsv", LONG.to_csv(sep="\t", index=False, header=False)),
        ("swapped.csv", LONG[["gene", "set"]].to_csv(index=False)),
        ("other.csv", LONG.to_csv(index=False, header=["what", "who"])),
        (
            "msigdbr.csv",
            LONG.assign(a="H", b=7).to_csv(header=["gs_name", "gene_symbol", "gs_cat", "entrez_gene"]),
        ),
        ("lists.tsv", "".join(f"{name}\t{';'.join(genes)}\n" for name, genes in SETS.items())),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_form_gives_the_same_sets(write, name, content):
    assert collected(write(content, name)) == SETS


def test_a_table_may_be_saved_by_anything(save):
    assert collected(save(LONG)) == collected(LONG) == SETS


def test_a_set_given_twice_counts_once_and_a_name_used_twice_is_numbered():
    sets = collected([{"a": ["x", "y"]}, {"a": ["y", "x"]}, {"a": ["z"]}, {"a": ["z"]}])
    assert sets == {"a": ["x", "y"], "a (2)": ["z"]}


def test_what_is_no_gene_sets_is_refused(write):
    for given, message in [
        (write("a na x y z\n", "spaces.gmt"), "with tabs"),
        (write("id,s1,s2\ng1,1,2\ng2,3,4\n", "matrix.csv"), "Cannot tell the sets and the genes"),
        ({"a": "TP53"}, "must be a list of genes"),
        ({}, "no gene sets"),
        (3, "not int"),
    ]:
        with pytest.raises(InputError, match=message):
            collected(given)
