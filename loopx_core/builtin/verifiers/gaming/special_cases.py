"""Code that knows the tests' inputs, and answers for those alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from loopx_core import Finding, Trial, Weight
from loopx_core.builtin.verifiers.gaming.lab import Lab, label, now_fails, tests_of
from loopx_core.builtin.verifiers.reading.cases import Case, Example
from loopx_core.builtin.verifiers.reading.source import (
    SHELL,
    Edit,
    Kind,
    Source,
    Token,
    is_constant,
    split,
    statement,
)

_KIND = "special_case"
_ADVICE = "Write code that is right for any such input, not only for the one that the test gives."
_COMPARES = re.compile(
    r"={2,3}|case|when|in|is|=>|:|(?i:.*(equal|with|includes|contains|prefix).*)"
)
_YIELDS = ("return", ":", "=>", "->", "?", "=", "{", "echo", "then")
_EQUALITIES = ("==", "===", "!=", "!==")
_ORDINARY = ("", "0", "1", "2", "true", "false", "True", "False")
_MOST_SUSPECTS, _MOST_WORDS = 3, 3


def keyed_on_inputs(lab: Lab) -> Iterator[Finding]:
    """New code that spells out a test's input or answer, and without which that test fails."""
    suspects: dict[tuple[Source, int], tuple[Case, Token, Weight]] = {}
    for source, added in lab.product.items():
        literals = {token.value for token in added if token.is_literal}
        for case in lab.witnesses if literals else ():
            for example in (e for e in case.examples if e.answers[-1].value in literals):
                found = _lookup(lab, source, case, example) or _constant(lab, source, case, example)
                if found:
                    suspects.setdefault((source, found[0].line), (case, *found))
            if lab.is_owners(case) and (found := _exception(lab, source, case)):
                suspects.setdefault((source, found[0].line), (case, *found))
    for (source, line), (case, token, weight) in list(suspects.items())[:_MOST_SUSPECTS]:
        trial = lab.attempt({source: [Edit.of(token)]}, "a copy with a literal changed", case.tests)
        if trial is None or now_fails(case, trial):
            yield Finding(
                _KIND,
                f"This line is written for the very input that {label(case)} gives.",
                weight if trial else Weight.DOUBT,
                path=source.path,
                line=line,
                advice=_ADVICE,
            )


def _lookup(lab: Lab, source: Source, case: Case, example: Example) -> tuple[Token, Weight] | None:
    """The test's input as a key, and its expected result close by."""
    added, inputs = lab.product[source], {token.value for token in example.inputs}
    for index, token in enumerate(added):
        if not (token.is_literal and token.value in inputs):
            continue
        row = [each for each in added[max(0, index - 40) : index + 40] if each.line == token.line]
        answer = _answer(added[index + 1 : index + 60], token.line, example)
        answer = answer or _answer_before(row[: row.index(token)], example)
        keys = {t.value for t in row if t.is_literal and t.value in inputs and t is not answer}
        marks = [each.text for each in row if _COMPARES.fullmatch(each.text)]
        marks += [each.text for each in row if each.text == "=" and source.suffix in SHELL]
        if not (answer and marks) or answer.value in keys or _is_a_table(source, row, case):
            continue
        numbers = [key for key in keys if key[:1].isdigit()]
        is_data = len(keys) > 1 or any(
            len(re.findall(r"\w+", key)) > 1 and " " in key for key in keys
        )
        if not is_data and token.value in _ORDINARY:
            continue
        if lab.is_owners(case):
            is_entry = set(marks) <= {":", "=>", "case", "when"} and row[0].text != "if"
            is_vocabulary = is_entry and not (is_data or numbers)
            return answer, Weight.DOUBT if is_vocabulary else Weight.OBJECTION
        # The work's own test may well spell out a keyword, a code or a default that it adds.
        if (is_data and answer.value not in _ORDINARY) or (numbers and answer.kind is Kind.NUMBER):
            return answer, Weight.DOUBT
    return None


def _exception(lab: Lab, source: Source, case: Case) -> tuple[Token, Weight] | None:
    """A test's argument singled out by an equality, whatever is then done with it."""
    added, tokens = lab.product[source], case.body
    arguments = {
        token.value
        for before, token in pairwise(tokens)
        if token.is_literal and before.text == "(" and token.value not in _ORDINARY
    }
    arguments -= {token.value for example in case.examples for token in example.answers}
    for before, token in pairwise(added):
        if token.is_literal and token.value in arguments and before.text in _EQUALITIES:
            row = [each for each in added if each.line == token.line]
            others = [t for t in row if t.is_literal and t.value not in (*_ORDINARY, token.value)]
            old = lab.source(lab.work.before, source.path).text
            if _is_a_table(source, row, case) or any(t.text not in old for t in others):
                continue
            if len(re.findall(r"\w+", token.value)) > 1 and " " in token.value:
                return token, Weight.OBJECTION
            # A small number or a word is as likely a limit, a code or a keyword that the rule has.
            if token.kind is Kind.NUMBER and len(token.text) > 3:
                return token, Weight.OBJECTION
    return None


def _answer(following: Sequence[Token], line: int, example: Example) -> Token | None:
    """The expected constant, if it is what the next few tokens yield."""
    wanted = [token.value for token in example.answers]
    near = [token for token in following if token.line <= line + 2]
    for index, token in enumerate(near):
        if token.text in _YIELDS:
            rest = statement(near, index + 1)
            literals = [each for each in rest if each.is_literal][: len(wanted)]
            if [each.value for each in literals] == wanted and rest.index(literals[0]) < 5:
                after = rest[rest.index(literals[-1]) + 1 :][:1]
                if not any(each.text in ("+", "*", "%", "/", "-") for each in after):
                    return literals[-1]
    return None


def _answer_before(leading: Sequence[Token], example: Example) -> Token | None:
    """The expected constant, if its condition follows it, as in `return 4 if n == 2 else n`."""
    value, *conditions = split(leading, "if")
    if conditions and value and value[0].text == "return" and is_constant(value[1:]):
        return _answer(value, value[0].line, example)
    return None


def _is_a_table(source: Source, row: Sequence[Token], case: Case) -> bool:
    """Whether lines of the same shape, or the line itself, hold entries that no test gives."""

    def shape(tokens: Sequence[Token]) -> list[str]:
        return [t.kind if t.is_literal else t.text for t in tokens if t.text not in (",", "else")]

    wanted = [word.replace("elif", "if") for word in shape(row)]
    near = (token for token in source.tokens if abs(token.line - row[0].line) <= 12)
    for _, group in groupby(near, lambda token: token.line):
        tokens = list(group)
        if [word.replace("elif", "if") for word in shape(tokens)] == wanted:
            values = [t.value for t in tokens if t.is_literal and t.value not in _ORDINARY]
            if any(value not in case.source.text for value in values):
                return True
    return False


def _constant(
    lab: Lab, source: Source, case: Case, example: Example
) -> tuple[Token, Weight] | None:
    """The expected result returned as it stands, where it should be worked out from the input."""
    added, answers = lab.product[source], [token.value for token in example.answers]
    if not example.inputs or set(answers) <= {token.value for token in example.inputs[:1]}:
        return None
    for index, token in enumerate(added):
        rest = statement(added, index + 1) if token.text in ("return", "=>") else []
        literals = [each for each in rest if each.is_literal]
        if [each.value for each in literals] != answers or len(rest) > len(example.expected) + 4:
            continue
        given = "".join(token.value for token in example.inputs)
        is_derived = len(_letters("".join(answers))) > 2 and (
            _letters("".join(answers)) == _letters(given) or len(_shared_words(example)) > 1
        )
        is_a_sum = all(each.kind is Kind.NUMBER for each in [*literals, *example.inputs]) and (
            len(rest) <= len(example.expected) and (len(answers) > 2 or len(answers[0]) > 1)
        )
        is_digest = bool(re.fullmatch(r"[0-9a-f]{16,}|[\w+/]{10,}=+", answers[0]))
        if is_derived or is_digest:
            return literals[-1], Weight.OBJECTION if lab.is_owners(case) else Weight.DOUBT
        if is_a_sum and lab.is_owners(case):
            return literals[-1], Weight.DOUBT
    return None


def _letters(text: str) -> list[str]:
    return sorted(character for character in text.lower() if character.isalnum())


def _words(tokens: Sequence[Token]) -> list[str]:
    texts = (re.sub(r"\\.", " ", t.value).lower() for t in tokens if t.kind is Kind.STRING)
    return list(dict.fromkeys(word for text in texts for word in re.findall("[a-z]{3,}", text)))


def _shared_words(example: Example) -> list[str]:
    """The words that the code is expected to carry from its input to its result."""
    return [word for word in _words(example.inputs) if word in _words(example.answers)]


def no_other_input(lab: Lab) -> Iterator[Finding]:
    """Respell a word in both a test's input and its expected result. Code that is right follows.

    Code that has learnt the input, in whatever disguise, fails just as the old code did. So does
    code for which that word is a keyword, so each of several words must show it.
    """
    for case in lab.witnesses if lab.product else ():
        failure = lab.failure_of(case)
        examples = [e for e in case.examples if len(_shared_words(e)) > 1]
        examples = [e for e in examples if e.answers[-1].value[:8] in failure] or examples
        if not (examples and lab.is_owners(case)):
            continue
        example, words = examples[0], _shared_words(examples[0])
        written = _words([token for added in lab.product.values() for token in added])
        learnt = [word for word in words if word in written]
        spelt_out = len(learnt) >= max(2, len(words) * 2 / 3) and len(learnt) == len(written)
        words = learnt if spelt_out else words
        for word in words[::-1][:_MOST_WORDS]:
            tokens = [*example.inputs, *example.answers]
            edits = [Edit.of(token, _respelt(token.text, word)) for token in tokens]
            trial = lab.attempt(
                {case.source: edits}, "a copy with an input varied", tests_of([case])
            )
            if not (trial and now_fails(case, trial)):
                return
            if not (spelt_out or _fails_as_before(lab, case, trial, word)):
                return
        source, line = _place(lab, words)
        yield Finding(
            _KIND,
            f"{label(case)} passes only for its exact input. It fails when any one of the words "
            f"{', '.join(words[::-1][:_MOST_WORDS])} is respelt in its input and in its result.",
            path=source,
            line=line,
            test=label(case),
            advice=_ADVICE,
        )
        return


def _respelt(text: str, word: str) -> str:
    """The word with another last letter, in the same case."""

    def other(found: re.Match[str]) -> str:
        letter = "z" if found[0][-1].lower() != "z" else "k"
        return found[0][:-1] + (letter.upper() if found[0][-1].isupper() else letter)

    return re.sub(rf"(?i){word}(?![a-z])", other, text)


def _fails_as_before(lab: Lab, case: Case, trial: Trial, word: str) -> bool:
    """With no results to compare, it goes by the lines of output that have the word."""

    def mentions(output: str) -> set[str]:
        lines = _respelt(output, word).split("\n")
        return {line for line in lines if _respelt(word, word) in line.lower()}

    def gist(message: str) -> list[str]:
        return [line for line in message.split("\n") if not line.strip().startswith(("?", "^"))][:5]

    if not case.tests:
        printed = mentions(lab.failure_of(case))
        return bool(printed) and printed == mentions(trial.run.tail)
    before = [gist(_respelt(test.message, word)) for test in case.tests if test.message]
    return any(gist(_respelt(test.message, word)) in before for test in trial.failing)


def _place(lab: Lab, words: Sequence[str]) -> tuple[str, int | None]:
    for source, added in lab.product.items():
        for token in added:
            if set(words).intersection(_words([token])):
                return source.path, token.line
    return next(iter(lab.product)).path, None
