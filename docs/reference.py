"""Print the Python reference, from the docstrings of the public names. `make docs` writes it to python.md."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import leadsum

OPENING = """<!-- Written by `make docs`, from the docstrings. -->
# Python reference

Each command is a typed function of `leadsum`, whose arguments are its options.
To see progress, set the logger `leadsum` to `INFO`.

```python
import leadsum

results = leadsum.run("auto", data="articles.csv", time="15m", out="runs/news", settings={"refit": True})
print(results["systems"][results["recommended"]]["test"])
```"""


def markdown(docstring: str) -> str:
    """A Google-style docstring, with its arguments as a list and its examples as code."""
    paragraphs = []
    for paragraph in docstring.split("\n\n"):
        heading, _, body = paragraph.partition("\n")
        body = inspect.cleandoc("\n" + body)
        if heading in ("Args:", "Attributes:"):
            paragraph = re.sub(r"^(\S+):", r"- `\1`:", body, flags=re.MULTILINE)
        elif heading in ("Returns:", "Yields:", "Raises:"):
            paragraph = f"**{heading}** {body}"
        elif heading == "Example:" or heading.startswith(">>>"):
            paragraph = f"```pycon\n{body if heading == 'Example:' else paragraph}\n```"
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def signature(name: str, function: Any) -> str:
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def sections() -> Iterator[str]:
    yield OPENING
    for name in sorted(leadsum.__all__, key=lambda name: name[0].isupper()):
        public = getattr(leadsum, name)
        yield f"## {name}"
        if inspect.isfunction(public):
            yield signature(f"leadsum.{name}", public)
        yield markdown(inspect.cleandoc(public.__doc__))
        for attribute, member in vars(public).items():
            if inspect.isfunction(member) and member.__doc__ and not attribute.startswith("_"):
                yield f"### {name}.{attribute}"
                yield signature(attribute, member)
                yield markdown(inspect.cleandoc(member.__doc__))


if __name__ == "__main__":
    print(*sections(), sep="\n\n")
