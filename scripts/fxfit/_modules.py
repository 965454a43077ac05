"""Facts about a module tree that a traced graph loses."""

from torch import nn


def class_names(module: nn.Module) -> list[str]:
    """The module's class, then its bases. Mixins that are not modules cannot be targets in llm-compressor."""
    return [base.__name__ for base in type(module).__mro__ if issubclass(base, nn.Module)]
