import pytest

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.tables import NoHeader, read_table


def heights(tmp_path, text):
    path = tmp_path / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    table = read_table(path, lambda columns: "rel_alt" in [column.key for column in columns])
    return [table.number(row, table.column("rel_alt")) for row in table.rows]


@pytest.mark.parametrize(
    "text",
    [
        "name,rel_alt\na,1.5\nb,\nc,1200",
        "\ufeffNAME;Rel Alt (m)\r\na;1,5\r\nb;n/a\r\nc;1200\r\n;\r\n",
        "Flight 3, north field\n\nname\trelAlt [m]\n\na\t 1.5 \nb\n\t\nc\t1,200.0\n",
        'sep=|\nname|rel-alt|\n"a|\nb"|+1.5|\nb|NaN|\nname|rel-alt|\nc|1.2e3|',
        'name, rel_alt\ra, "1,5"\rb, -\rc, "1.200,0"',
        'name,rel_alt\na,1.5\nb,\nc,"1,200"',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert heights(tmp_path, text) == [1.5, None, 1200]


def test_other_numbers_show_that_a_comma_is_the_decimal_mark(tmp_path):
    assert heights(tmp_path, "x;rel_alt\n0,5;1,250") == [1.25]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name;rel_alt\na;1,200", "line 2, rel_alt: '1,200' could be a fraction or thousands"),
        ("x;rel_alt\n0,5;1.200", "could be a fraction or thousands"),
        ("name,rel_alt\n\na,high", "line 3, rel_alt: 'high' is not a number"),
        ("name,rel_alt\na,inf", "not a finite number"),
        ("name,rel_alt\na,1,5", "line 2: expected 2 cells as in the header, found 3"),
        ('name,rel_alt\n"a,1\nb,2', "line 2: a quote is opened"),
        ("rel_alt,Rel Alt\n1,2", "has both 'rel_alt' and 'Rel Alt'"),
        ("name,rel_alt".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(SourceError, match=cause):
        heights(tmp_path, text)


def test_another_kind_of_table_is_told_from_a_damaged_one(tmp_path):
    with pytest.raises(NoHeader, match="found 'a,b'"):
        heights(tmp_path, "a,b\n1,2")
