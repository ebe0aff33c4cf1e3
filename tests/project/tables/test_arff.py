import pandas as pd
import pytest

from mlflow_tune.errors import InputError

WEKA = """% A comment, with a comma
@RELATION trips
@ATTRIBUTE 'start place' {'Rome, Italy', Oslo, NA}
@ATTRIBUTE day DATE "yyyy-MM-dd"
@ATTRIBUTE remark STRING
@ATTRIBUTE km NUMERIC
@ATTRIBUTE late {0,1}

@DATA
'Rome, Italy',2024-01-02,'it\\'s far',0.1,1
% another comment
NA,?,007,?,0
"""
KEEL = """@relation r
@attribute class{2,4}
@attribute size integer[1,10]
@attribute unused real [0.0, 1.0]
@inputs size
@outputs class
@data
2, 5, 0.5
4, 7, <null>
"""


def test_weka(read):
    table = read(WEKA)
    expected = {
        "start place": pd.Categorical(["Rome, Italy", "NA"], ["Rome, Italy", "Oslo", "NA"]),
        "day": pd.array(["2024-01-02", None], "datetime64[us]"),
        "remark": ["it's far", "007"],
        "km": [0.1, None],
        "late": pd.Categorical(["1", "0"]),
    }
    pd.testing.assert_frame_equal(table.frame, pd.DataFrame(expected))
    assert table.target == "late"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_keel_declares_its_inputs_and_output(read, line_end):
    table = read(KEEL.replace("\n", line_end))
    assert table.frame.to_dict("list") == {"class": ["2", "4"], "size": [5, 7]}
    assert table.target == "class"
    assert table.notes == ("Left out, as neither inputs nor outputs: unused.",)


def test_quotation_marks(read):
    text = '@relation r\n@attribute "a b" {"x, y","z"}\n@attribute n real\n@data\n"x, y",1\n'
    assert read(text).frame.to_dict("list") == {"a b": ["x, y"], "n": [1]}


def test_sparse_rows(read):
    text = "@relation r\n@attribute a real\n@attribute c {n,'p, q'}\n@data\n{0 2.5, 1 'p, q'}\n{}\n"
    assert read(text).frame.to_dict("list") == {"a": [2.5, 0], "c": ["p, q", "n"]}


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("4, 7", "3, 7", "'class' is not one of its declared values in line 9"),
        ("4, 7", "4, seven", "'size' is not a number in line 9"),
        ("4, 7,", "4,", "Line 9 has 2 fields"),
        ("integer[1,10]", "relational", "Line 3 must declare a name and a type"),
        ("unused", "size", "Line 4 declares 'size' again"),
        ("@outputs class", "@outputs klass", "did you mean class"),
        ("@data", "", "no @data line"),
    ],
)
def test_refusals(read, right, wrong, message):
    with pytest.raises(InputError, match=message):
        read(KEEL.replace(right, wrong))
