"""Reads BNF. What could be meant in two ways is refused, with its line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evostore.errors import SpecError
from evostore.grammar.rules import Rules, Symbol, heights, reachable, symbols

MAX_SYMBOLS = 100_000
MAX_SYMBOL_LENGTH = 1000

NAME = re.compile(r"\w[\w-]*")
BRACKETED = rf"""<\w[^<>|"']{{0,{MAX_SYMBOL_LENGTH}}}(?<!\s)>"""
TOKEN = re.compile(
    rf"""(?P<comment>(?<!\S)\#+(\s.*|$))
    | (?P<defines>::=) | (?P<bar>\|) | (?P<bracketed>{BRACKETED})
    | (?P<quoted>"[^"]*"|'[^']*') | (?P<unclosed>["'])
    | (?P<word><\s+\w+\s+>|((?!::=|{BRACKETED})[^\s|"'])+)""",
    re.VERBOSE,
)
# Unquoted words that other dialects of BNF give a meaning.
FOREIGN = {
    r"#|^//|^/\*": "may be a comment. A comment starts with # and a space",
    r"[\u2018\u2019\u201c\u201d]": "has a curly quote. Use straight ones",
    r"^[\u03b5\u03f5]$": "may stand for an empty option, which the mappings cannot use",
    r"^<\s+\w+\s+>$": "may be a non-terminal. Leave out the spaces in its brackets",
    r"^GE_RANGE:|^\.\.\.$|^\u2026$": "may stand for a range. Write out its options",
}
QUOTE = "If it is a terminal, put it in quotes."


class Token(NamedTuple):
    kind: str  # a group of TOKEN
    text: str
    line: int


def read(text: str) -> Rules:
    """The first rule is the start. Raises SpecError."""
    statements = list(_statements(text))
    if not statements:
        raise SpecError("The grammar has no rule. Write one such as: <e> ::= <e> + <e> | x")
    size = sum(t.kind not in ("defines", "bar") for tokens in statements for t in tokens)
    if size > MAX_SYMBOLS:
        raise SpecError(f"The grammar has {size:,} symbols, and may have {MAX_SYMBOLS:,} at most.")
    heads = _heads([tokens[0] for tokens in statements])
    bare = statements[0][0].kind == "word"
    rules = {
        Symbol(name, False): [[_symbol(t, heads, bare) for t in own] for own in _options(tokens)]
        for name, tokens in zip(heads, statements, strict=True)
    }
    if len(statements) > 1 and all(tokens[-1][:2] == ("word", ";") for tokens in statements):
        raise _fault(statements[0][-1], f"every rule ends in ; but needs no such mark. {QUOTE}")
    _check_derivations(rules, heads, bare)
    return rules


def _fault(token: Token, cause: str) -> SpecError:
    return SpecError(f"Line {token.line} of the grammar: {cause}")


def _statements(text: str) -> Iterator[list[Token]]:
    """The tokens of each rule."""
    rule: list[Token] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), 1):
        if line.lstrip().startswith("#") or not (tokens := list(_tokens(line, number))):
            continue
        kinds = [token.kind for token in tokens]
        if "defines" in kinds:
            if kinds.count("defines") > 1 or kinds.index("defines") != 1:
                raise _fault(tokens[0], "a rule starts a line, with one name and then one ::=.")
            if rule:
                yield rule
            rule = tokens
        elif rule and (kinds[0] == "bar" or rule[-1].kind in ("bar", "defines")):
            rule += tokens
        else:
            raise _fault(
                tokens[0],
                f"{line.strip()!r:.60} has no ::=, so it is no rule. A rule goes on to another "
                "line only before or after a |, and a comment starts with #.",
            )
    if rule:
        yield rule


def _tokens(line: str, number: int) -> Iterator[Token]:
    last, end = "", 0
    for match in TOKEN.finditer(line):
        token = Token(match.lastgroup or "", match[0], number)
        if token.kind == "comment":
            return
        if token.kind == "unclosed":
            raise _fault(
                token, f"a {token.text} is not closed. As a terminal, write \"'\" or '\"'."
            )
        if match.start() == end and {last, token.kind} == {"word", "quoted"}:
            raise _fault(
                token,
                f"a quote touches {token.text:.60}, so it may be part of the terminal. "
                "Put a space there, or the whole terminal in quotes of the other kind.",
            )
        if len(_name(token)) > MAX_SYMBOL_LENGTH:
            raise _fault(token, f"a symbol may have {MAX_SYMBOL_LENGTH:,} characters at most.")
        last, end = token.kind, match.end()
        yield token


def _name(token: Token) -> str:
    return token.text[1:-1] if token.kind in ("bracketed", "quoted") else token.text


def _heads(tokens: list[Token]) -> dict[str, Token]:
    heads: dict[str, Token] = {}
    for token in tokens:
        if token.kind != "bracketed" and not NAME.fullmatch(token.text):
            raise _fault(token, f"{token.text!r} cannot name a rule. Use a name such as <expr>.")
        if token.kind != tokens[0].kind:
            raise _fault(
                token,
                f"{token.text} is not written like {tokens[0].text}. "
                "Put the names of all rules in <>, or of none.",
            )
        if first := heads.get(_name(token)):
            raise _fault(
                token, f"{token.text} has a rule on line {first.line} already. Join the two with |."
            )
        heads[_name(token)] = token
    return heads


def _options(rule: list[Token]) -> Iterator[list[Token]]:
    option: list[Token] = []
    for token in (*rule[2:], Token("bar", "", rule[-1].line)):
        if token.kind != "bar":
            option.append(token)
        elif option:
            yield option
            option = []
        else:
            raise _fault(
                token,
                f"{rule[0].text} has an empty option, which the mappings cannot use. "
                'Remove the spare |, or write "|" or "#" in quotes for such a terminal.',
            )


def _symbol(token: Token, heads: dict[str, Token], bare: bool) -> Symbol:
    name = _name(token)
    if token.kind == "bracketed":
        if name not in heads:
            raise _fault(token, f"{token.text} has no rule. Add one, or check the name. {QUOTE}")
        return Symbol(name, False)
    if not name:
        raise _fault(token, f"{token.text} is an empty option or terminal. Remove it.")
    if token.kind == "word":
        if bare and name in heads:
            return Symbol(name, False)
        if doubt := _doubt(name, heads, bare):
            raise _fault(token, f"{name!r:.60} {doubt}. {QUOTE}")
    return Symbol(name, True)


def _doubt(word: str, heads: dict[str, Token], bare: bool) -> str | None:
    """Why an unquoted word may not be meant as a terminal."""
    if not word.isprintable():
        return "has an invisible character"
    for pattern, doubt in FOREIGN.items():
        if re.search(pattern, word):
            return doubt
    if bare:
        for name in (*NAME.findall(word), *re.findall(r"\w+", word)):
            if name in heads:
                return f"may hold the non-terminal {name}. Set that apart with spaces"
    for match in NAME.finditer(word):
        if match[0] in heads and (f"<{match[0]}" in word or f"{match[0]}>" in word):
            return f"may be a mistyped <{match[0]}>"
    return None


def _check_derivations(rules: Rules, heads: dict[str, Token], bare: bool) -> None:
    finite, used = heights(rules), reachable(rules)
    if endless := [name for name in rules if name not in finite]:
        # Going down from the first leads to a rule that is a cause, and not just a victim.
        name, passed = endless[0], set()
        while name not in passed:
            passed.add(name)
            name = next(s for s in symbols(rules[name][::-1]) if s not in finite)
        head = heads[name.text]
        raise _fault(head, f"{head.text} derives no finite string. Give it an option that ends.")
    # Without brackets a misspelt non-terminal reads as a terminal, and this is its only trace.
    if bare and (unused := [heads[name.text] for name in rules if name not in used]):
        raise _fault(
            unused[0],
            f"the first rule never leads to {unused[0].text}. "
            "Check its spelling where it is used, or remove it.",
        )
