"""What people write out of habit from other languages, and what to write instead."""

import re

_PLAIN_NUMBER = "write a plain number, with a decimal point and no separators or units: 12000.5"
_DOMAIN = "write 'NAME: DOMAIN', where a domain is bool, number, 0..100 or {a, b}"
_QUOTE_VALUE = "put a value with a dash or a space in double quotes"
_OPTION = "an option follows with '=' and nothing between, as in p=0.9 or default=5"
_DECLARED = r"^\s*(input|var|output|type) +(\w+|`.*`) *"

# What stands before the place where parsing stopped, what stands from there on, and the hint.
_HABITS = [
    ("=", "=", "write '=' or 'is' to compare"),
    ("<", ">", "write '!=' for 'differs from'"),
    ("=", "<", "write '<='"),
    ("=", ">", "write '>=' to compare, or 'then' to conclude"),
    (r"\*", r"\*", "write '^' for a power"),
    ("/", "[/*]", "a comment starts with '#'"),
    ("", r"//|/\*|--", "a comment starts with '#'"),
    ("-", ">", "write 'then'"),
    ("", "[→⇒]", "write 'then'"),
    ("", "&", "write 'and'"),
    ("", r"\|", "write 'or'"),
    ("", "!", "write 'not'"),
    ("", "[≤≥≠−×÷]", "type the signs as <= >= != - * /"),
    ("", r"(%|mod\b) *[\d(]", "for a remainder, write mod(a, b)"),
    ("", "%", "write a percentage as a plain number, such as 0.25"),
    ("", ";", "end a statement with a full stop or with nothing"),
    ("", "['‘’„«]", "text goes in double quotes"),
    ("", "[“”]", 'use straight double quotes (")'),
    ("", '"[^"]*$', "close the quotes on the same line"),
    ("", "`[^`]*$", "close the backticks on the same line"),
    (_DECLARED + r":.*\d *", r"\.\.\.|-| *to\b", "a range has two dots: 0..100"),
    (r"\d", r"[,.'’]\d|\. |[$€£]", _PLAIN_NUMBER),
    (r"\d[, ]", r"\d\d\d\b", _PLAIN_NUMBER),
    (r"\d,", r"\d", _PLAIN_NUMBER),
    ("", r"[$€£]|\d+_\d", _PLAIN_NUMBER),
    (r"[<>]=? *", r"\d+[^\W\d]", f"{_PLAIN_NUMBER}; multiply with '*'"),
    (_DECLARED + r"(: *\w*)?", r"[^=]*$", _DOMAIN),
    (r"\{[^}=]*", r"\w+ *: *\w+\(", "write a set as 'low = tri(0, 5, 10)'"),
    (r"\{[^}=]*\w ?", r"-|\w", f"{_QUOTE_VALUE}, and part values with commas"),
    (r"(tri|trap|up|down|gauss|points) *(\(.*\d )?", r"[\[\d]", "write a set as tri(0, 5, 10)"),
    (r"\bin *(\([^()]*)?", r"[\[,]", "the values go in braces: x in {a, b}"),
    ("", r"between\b", "write a range test as x in 0..3"),
    (r"\bbetween *", "", "write a range test as x in 0..3"),
    (r"\b(and|or) *", "[<>=]", "repeat the name, as in x > 3 and x < 5"),
    ("", r"than\b", "compare with < <= > >="),
    ("", r"(elif|elseif|elsif)\b", "write 'else if'"),
    ("", r"otherwise\b", "write 'else'"),
    (r"^\s*", r"when\b", "a rule starts with 'if'"),
    ("", r"end(if)?\b", "a rule needs no closing word"),
    ("", r"\+=", "declare it with collect=sum, and conclude the amount with ':='"),
    (r"^\s*", r"(import|include)\b", 'write use "./file.rules"'),
    (r"^\s*", r"(?!(p|weight|priority) *=)\w+ *:?=", "start a formula with 'let' or 'output'"),
    ("", r"(with +)?(p|weight|priority|default|cost) *[:=\d]", _OPTION),
    (r"\bgiven\b.*", r"and\b", "part the facts with commas"),
    (r'\btest +".*" *', r"\w+ *=", "write 'given' before the facts"),
    (r"\b(if|and|or|not) +\w+ ?", r"\.?\w+ *[<>=]", "put a name with a space or dot in backticks"),
    (r":= *[^\W\d]\w* ", r"(?!and\b)\w+ *$", _QUOTE_VALUE),
]


def habit(before: str, after: str) -> str | None:
    """The hint for a mistake between these two parts of a line."""
    head, tail = re.search(r"[\w.]*$", before), re.match(r"(\.?\w+)*", after)
    if head and tail and re.fullmatch(r"[^\W\d]\w*(\.\d\w*)+", code := head[0] + tail[0]):
        return f'a code with a dot goes in double quotes: "{code}"'
    for left, right, hint in _HABITS:
        if re.match(right, after, re.IGNORECASE) and re.search(f"(?i)(?:{left})$", before):
            return hint
    return None
