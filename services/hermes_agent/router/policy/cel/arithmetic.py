"""Takes an expression's arithmetic out of CEL, whose floats would make 0.1 * 3.0 more than 0.3, and does it in decimal.

The expression is rewritten to give a formula: a list of an operator and its operands, which are formulas too.
"""

import decimal
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from hermes_agent.cel import cel_tree
from hermes_agent.cel.cel_tree import Node
from hermes_agent.router.policy import quantities
from hermes_agent.router.policy.values import Violation
from hermes_agent.store.amounts import DIGITS, EXACT

_OPERATORS: dict[str, Callable[..., Decimal]] = {
    "_+_": EXACT.add,
    "_-_": EXACT.subtract,
    "_*_": EXACT.multiply,
    "_/_": EXACT.divide,
    "-_": EXACT.minus,
    "double": EXACT.plus,
    "int": lambda number: number.to_integral_value(decimal.ROUND_DOWN),
}
_VALUE = "value"  # Its one operand is what CEL has worked out.


def is_used(node: Node) -> bool:
    """Whether an expression's result can be that of arithmetic."""
    return any(map(is_used, node.call.args[1:])) if node.call.function == "_?_:_" else node.call.function in _OPERATORS


def to_formula(node: Node) -> None:
    """Rewrites an expression in place."""
    function = node.call.function
    if function == "_?_:_":
        for branch in node.call.args[1:]:
            to_formula(branch)
        return
    operator, operands = _VALUE, [node]
    if function in _OPERATORS:
        operator, operands = function, node.call.args
        for operand in operands:
            to_formula(operand)
    node.CopyFrom(cel_tree.list_of(cel_tree.new(constant={"string": operator}), *operands))


def amount(formula: list[Any]) -> Decimal:
    """The amount that a formula gives. A result of arithmetic is rounded to what a total can hold. Raises Violation."""
    try:
        result = _work_out(formula)
        if formula[0] != _VALUE and 0 < result < 10**DIGITS:
            result = EXACT.quantize(result, quantities.SMALLEST)
    except ArithmeticError:
        raise Violation("divides by zero, or is too large") from None
    return quantities.amount(result)


def _work_out(formula: list[Any]) -> Decimal:
    operator, *operands = formula
    return quantities.number(operands[0]) if operator == _VALUE else _OPERATORS[operator](*map(_work_out, operands))
