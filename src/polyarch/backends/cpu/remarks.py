"""Tell a kernel's author how it was vectorised, and which lines stand in the way of speed."""

from collections.abc import Iterator, Sequence

from polyarch.backends.cpu.blocks import find_subscript
from polyarch.backends.cpu.bundles import goes_down_a_column, is_scattered
from polyarch.backends.cpu.cost import Version
from polyarch.backends.cpu.plans import OneByOne, Plan
from polyarch.backends.cpu.shapes import Shapes
from polyarch.backends.cpu.tables import find_table
from polyarch.fatbinary.signature import Signature
from polyarch.ir.addresses import linear_address
from polyarch.ir.model import Function, Instruction, Location, Value
from polyarch.ir.primitives import is_elementwise
from polyarch.targets.table import Target

Remark = tuple[Location | None, str]


def describe(kernel: Signature, target: Target, plans: Sequence[tuple[Function, Plan | OneByOne]]) -> str:
    """`plans` has one for each region between barriers."""
    width = max((plan.usual.gang.width for _, plan in plans if isinstance(plan, Plan)), default=1)
    remarks = {remark for region, plan in plans for remark in _remarks(region, plan, target)}
    lines = [
        f"{place or kernel.name}: remark: {text}"
        for place, text in sorted(remarks, key=lambda each: (each[0] or (), each[1]))
    ]
    groups = f", in groups of {' x '.join(map(str, kernel.exact_group))}" if kernel.exact_group else ""
    return "\n".join([f"kernel '{kernel.name}' on {target.name}{groups}: width {width}", *lines])


def _remarks(region: Function, plan: Plan | OneByOne, target: Target) -> Iterator[Remark]:
    working = [each for each in region.instructions() if each.location and not is_elementwise(each)]
    start = min((each.location for each in working if each.location), default=None)
    if isinstance(plan, OneByOne):
        yield start, f"scalar fallback: work-items run one at a time from here, since {plan.reason}"
        version = plan.considered
    else:
        version = plan.usual
        gang = version.gang
        rows = f", in each of {gang.rows} rows" if gang.rows > 1 else ""
        yield start, f"vectorised from here: {gang.columns} x {gang.width} work-items side by side{rows}"
        if plan.balance:
            cause = f"a loop's mean count of trips is under {plan.balance[1]:.0%} of its greatest"
            yield start, f"scalar fallback: neighbouring work-items run one at a time where {cause}"
    if version:
        yield from _divergent_loops(version.shapes)
        yield from ((each.location, text) for each in working if (text := _on_access(each, version, target)))


def _divergent_loops(shapes: Shapes) -> Iterator[Remark]:
    for loop in shapes.graph.loops:
        for block in shapes.divergent_exits(loop):
            text = "divergent loop: work-items leave it at different times, and each waits for the last"
            yield block.terminator.location, text


def _on_access(access: Instruction, version: Version, target: Target) -> str:
    is_lookup = access not in version.bundles and find_table(access, version.shapes, target, version.gang.width)
    is_flat = access in version.bundles and version.bundles[access].is_flat
    if is_lookup or is_flat or not is_scattered(access, version.shapes):
        return ""
    if access.is_ordered:
        return "scalar fallback: an atomic or volatile access is made for one work-item at a time"
    text = f"{'gather' if access.op == 'load' else 'scatter'}: {_why_scattered(access.address, version.shapes)}"
    if find_subscript(access.address, version.shapes):
        return f"{text}; a vector whose lanes fill an aligned block moves whole"
    if access in version.bundles:
        return f"{text}; neighbouring elements move together"
    return (
        f"{text}; rows move together" if version.gang.rows > 1 and goes_down_a_column(access, version.shapes) else text
    )


def _why_scattered(address: Value, shapes: Shapes) -> str:
    if stride := shapes[address].stride:
        return f"neighbouring work-items' addresses are {abs(stride)} bytes apart"
    waiting = [value for value, _, _ in linear_address(address).terms]
    culprit = "the index does not step evenly from one work-item to the next"
    for value in waiting:
        if isinstance(value, Instruction) and shapes[value].stride is None:
            if not is_elementwise(value):
                origin = "is read from memory" if value.op != "phi" else "depends on a branch or a loop"
                return f"the index {origin}"
            if value.op == "mul" and all(shapes[each].stride is not None for each in value.operands):
                culprit = "the step from one work-item to the next is not known until run time"
            waiting += (each for each in value.operands if each not in waiting)
    return culprit
