from xml.etree import ElementTree

import pytest

from orchestrator.report.blocks import GAIN, Table, TableColumn, to_csv, to_latex
from orchestrator.report.drawing import plotting
from tests.integration.report.hostile import read_table


def table(text):
    columns = [TableColumn("=name"), TableColumn("Gain", GAIN, "Ours")]
    return Table(name="t", title="Title", caption="Caption.", columns=columns, rows=[[text, -1.234]])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_csv_text_is_no_formula_and_numbers_stay_numbers(text):
    header, row = to_csv(table(text), "").splitlines()
    assert header == "'=name,Ours: Gain"
    assert row.startswith("'")
    assert row.endswith(",-1.234")


def test_latex_text_is_no_command():
    latex = to_latex(table("[1] \\input{x} 5% & $a_b^c$ #~\n\n<"), "")
    assert (
        r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{}  "
        r"\textless{} & $-$1.23 \\"
    ) in latex.splitlines()
    assert r"\cmidrule(lr){2-2}" in latex


def test_a_plot_keeps_text_as_text():
    text = "$\\frac{a$ </svg> 新闻"
    with plotting("p", f"{text}\x00", "x", "y", "") as plot:
        plot.line([0, 1], [0, 1], "_hidden")
        plot.rows([text])
    shown = [
        element.text.strip() for element in ElementTree.fromstring(plot.subplot.svg).findall(".//{*}text")
    ]
    assert shown.count(text) == 2
    assert "_hidden" in shown


def test_a_corpus_field_is_inert_in_the_exports(study):
    assert "'=1+1 (5): Mean" in read_table(study.folder, "breakdown-1")["lead"]
    latex = (study.folder / "tables" / "breakdown-1.tex").read_text(encoding="utf-8")
    assert r"\$\textbackslash{}frac\{a\$ 50\% \& \_x\_ (5)}" in latex
