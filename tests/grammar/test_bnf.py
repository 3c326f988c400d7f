import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evostore import SpecError
from evostore.grammar import Mapper


def understood(text):
    return Mapper(text).settings["bnf"]


@pytest.mark.parametrize(
    "text",
    [
        "<e> ::= ( <e> + <e> ) | <v>\n<v> ::= x | 1.0",
        "<e>::=(<e>+<e>)|<v>\r\n\r\n<v>::=x|1.0\r\n",
        "\ufeff<e>\t::=\u00a0(<e> + <e>) | <v>  \r<v> ::= x | 1.0",
        "#<e> ::= sum\n<e> ::= (<e>+<e>) # don't | stop\n\n  # or\n  | <v>\n<v> ::= x | 1.0 #",
        "<e> ::=\n  (<e>+<e>) |\n  <v>\n  <v> ::= x |\n1.0",
        """<e> ::= "("<e>'+'<e>")" | <v>\n<v> ::= 'x' | "1.0" """,
        "e ::= ( e + e ) | v\nv ::= x | 1.0",
        "e ::= '(' e '+' <e> ')' | v\nv ::= x | 1.0",
    ],
)
def test_every_way_to_write_a_grammar_reads_the_same(text):
    assert understood(text) == '<e> ::= "(" <e> "+" <e> ")" | <v>\n<v> ::= "x" | "1.0"'


@pytest.mark.parametrize(
    ("text", "terminals"),
    [
        (
            """<e> ::= "|" '"' "'" "<e>" "# x" "::=" " " """,
            ["|", '"', "'", "<e>", "# x", "::=", " "],
        ),
        ("<e> ::= <e><<e> | <e> <= <e> | <e>><e> | <> e", ["<", "<=", ">", "<>", "e"]),
        ("<an int> ::= np.sin(<an int>) | x[:,0] | \u03c0", ["np.sin(", ")", "x[:,0]", "\u03c0"]),
        ("E ::= 'E' E | Exp | 1E5", ["E", "Exp", "1E5"]),
        ("<s> ::= x ;\n<spare> ::= y", ["x", ";", "y"]),
    ],
)
def test_terminals_are_what_was_written(text, terminals):
    assert Mapper(text).terminals == Mapper(understood(text)).terminals == terminals


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("<e> ::= x\n  | <v>", 2, "<v> has no rule"),
        ("<e> ::= x | | y", 1, "<e> has an empty option"),
        ("<e> ::= x\n | y |\n<v> ::= z", 2, "<e> has an empty option"),
        ("<e> ::= <e> || <e> | x", 1, "empty option"),
        ("\n<e> ::=", 2, "empty option"),
        ('<e> ::= x | ""', 1, "empty option"),
        ("<e> ::= x | \u03b5", 1, "empty option"),
        ("<s> ::= <a> x\n<a> ::= <b>\n<b> ::= <b> y", 3, "<b> derives no finite string"),
        ("<e> ::= x\r\n\r\n<e> ::= y", 3, "has a rule on line 1"),
        ("<e> ::= x\n  y", 2, "'y' has no ::="),
        ("<e> -> x", 1, "has no ::="),
        ("| x", 1, "has no ::="),
        ("<e> ::= <v> <v> ::= x", 1, "one name"),
        ("<e> x ::= y", 1, "one name"),
        ("'e' ::= y", 1, "cannot name a rule"),
        ("<e> ::= v\nv ::= x", 2, "all rules in <>"),
        ("<e> ::= x'", 1, "not closed"),
        ("<e> ::= row['a']", 1, "quote touches"),
        ("<e> ::= \u201cx\u201d", 1, "curly quote"),
        ("<e> ::= color #fff | color #000", 1, "may be a comment"),
        ("<e> ::= x // a variable", 1, "may be a comment"),
        ("<e> ::= x | (<e + <e>)", 1, "mistyped <e>"),
        ("<e> ::= x | - e>", 1, "mistyped <e>"),
        ("<e> ::= x | - < e >", 1, "spaces in its brackets"),
        ("<e> ::= 0 | 1 | ... | 9", 1, "range"),
        ("<e> ::= x\u200b", 1, "invisible"),
        ("<e> ::= <v> ;\n<v> ::= x | y ;", 1, "every rule ends in ;"),
        ("E ::= (E+E) | x", 1, "may hold the non-terminal E"),
        ("E ::= E-E | x", 1, "may hold the non-terminal E"),
        ("E ::= E + E | var\nVar ::= x", 2, "never leads to Var"),
        pytest.param("<e> ::= " + "x" * 1001, 1, "1,000 characters", id="long"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, cause):
    with pytest.raises(SpecError, match=f"^Line {line} of the grammar: ") as raised:
        Mapper(text)
    assert cause in str(raised.value)


def test_a_grammar_has_at_least_one_rule_and_at_most_100_000_symbols():
    with pytest.raises(SpecError, match="no rule"):
        Mapper("# nothing\n")
    with pytest.raises(SpecError, match="100,001 symbols"):
        Mapper("<e> ::=" + " x" * 100_000)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"<>|#'\"\n ex;", "<e>", "<v>", "::=", "\n<v> ::= y"]), max_size=9)
)
def test_any_text_is_refused_or_logged_in_a_form_that_reads_back(pieces):
    try:
        logged = understood("<e> ::= x " + "".join(pieces))
    except SpecError:
        return
    assert understood(logged) == logged
