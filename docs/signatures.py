"""A Griffe extension: signatures show values and types, not the source's private names for them."""

from typing import Any

import griffe


def _spelled_out(value: str | griffe.Expr | None, module: griffe.Module) -> Any:
    """What a constant such as `DEFAULT_BATCH`, or an alias such as `_U32`, stands for."""
    if isinstance(value, griffe.ExprName) and value.name in module.members:
        member = module[value.name]
        is_ours = not member.is_alias or member.target_path.startswith("curupira_sdk.")
        if is_ours and member.is_attribute and not isinstance(member.value, griffe.ExprCall):
            return member.value
    return value


class SpellOut(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        for parameter in func.parameters:
            parameter.default = _spelled_out(parameter.default, func.module)

    def on_attribute(self, *, attr: griffe.Attribute, **_: Any) -> None:
        attr.annotation = _spelled_out(attr.annotation, attr.module)
        if "instance-attribute" in attr.labels and "class-attribute" not in attr.labels:
            attr.value = None  # how `__init__` computes it is not part of the API
