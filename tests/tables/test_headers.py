import pytest

from bnlang.network import BOOLEAN
from bnlang.tables.headers import find_header


@pytest.mark.parametrize(
    ("text", "row", "separator"),
    [
        ("Fever,\nyes,\nno,\nyes,cough\nno,\n", 1, ","),
        ("Fever,\n,cough\nyes,\n", 1, ","),
        (",Fever\ncough,yes\nflu,no\n", 1, ","),
        ("id,Fever\n1,maybe\nflu,perhaps\n", 1, ","),
        ("Fever,Cough\n,\nyes,no\nFever,Cough\nno,no\n", 1, ","),
        ("Target,Flu,\nid,ward,Fever\n1,a,yes\n", 2, ","),
        ("Flu\nFever\nyes\nno\n", 2, ","),
        ("Flu\nFever\n\nid,Cough\n1,no\n", 4, ","),
        ("Columns: Flu, Fever, Cough\nid;Fever;Cough\n1;yes;no\n", 2, ";"),
        ("Flu\nFever,Cough\n", 2, ","),
    ],
)
def test_a_note_or_a_title_that_names_a_variable_is_no_header(text, row, separator):
    header = find_header(text, dict.fromkeys(["Flu", "Fever", "Cough"], BOOLEAN))
    assert (header.row, header.separator) == (row, separator)
