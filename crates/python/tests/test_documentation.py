"""Each operator's docstring, signature and link are true."""

import doctest
import inspect
import re
from pathlib import Path

import pytest
import torch

import serrate.torch
from serrate.torch._library import KERNELS
from serrate.torch._operator import BOOK, OPERATORS

PAGES = Path(__file__).parents[3] / "book/src"


def check_examples(text, name):
    names = {"torch": torch, **vars(serrate.torch)}
    examples = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed


def test_every_kernel_is_declared():
    assert {kernel.name for kernel in KERNELS} == set(OPERATORS)


@pytest.mark.parametrize("name", [*OPERATORS, "call_counts"])
def test_example(name):
    check_examples(getattr(serrate.torch, name).__doc__, name)


def test_example_of_install(fbgemm):
    check_examples(serrate.torch.install.__doc__, "install")


@pytest.mark.parametrize("name", OPERATORS)
def test_links_to_its_page(name):
    page = re.search(f"{BOOK}(.*).html", getattr(torch.ops.serrate, name).__doc__)[1]
    assert (PAGES / f"{page}.md").is_file()


@pytest.mark.parametrize("name", OPERATORS)
def test_signature_is_the_schema(name):
    parameters = inspect.signature(getattr(serrate.torch, name)).parameters.values()
    arguments = OPERATORS[name].overload._schema.arguments
    assert [p.name for p in parameters] == [a.name for a in arguments]
    for parameter, argument in zip(parameters, arguments, strict=True):
        assert (parameter.default is not parameter.empty) == argument.has_default_value()
        if argument.has_default_value() and not isinstance(argument.default_value, list):
            assert parameter.default == argument.default_value


def test_the_books_examples(fbgemm):
    blocks = re.findall(r"```python\n(.*?)```", (PAGES / "pytorch.md").read_text(), re.DOTALL)
    check_examples("\n".join(blocks), "pytorch.md")
