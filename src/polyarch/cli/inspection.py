"""`polyarch inspect`: what each image in a file is, and what it was given."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from polyarch.cli.outputs import check_output
from polyarch.cli.terminal import printable, table
from polyarch.errors import FormatError, OptionError, did_you_mean
from polyarch.fatbinary import archive, file, offload
from polyarch.fatbinary.image import DeviceImage
from polyarch.fatbinary.signature import IMPLICIT_KINDS, Parameter, Signature
from polyarch.limits import MAX_FILE_BYTES
from polyarch.project import dpcpp
from polyarch.storage import read_input, write_output

if TYPE_CHECKING:
    from polyarch.backends.contract import Backend, Resources

_SUFFIXES = {"object": "o", "bitcode": "bc", "cubin": "cubin", "fatbinary": "fatbin", "ptx": "ptx", "spirv": "spv"}


class _Item(NamedTuple):
    number: int
    entry: offload.Entry
    image: DeviceImage | None  # None if another tool wrote it, or if its target is newer than this release
    member: str = ""  # in an archive

    @property
    def target(self) -> str:
        return self.entry.strings.get("arch", "")

    @property
    def kind(self) -> str:
        return offload.KINDS[self.entry.kind] if self.entry.kind < len(offload.KINDS) else str(self.entry.kind)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a fat binary, a fat object, an archive, or a file from llvm-offload-binary")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--json", action="store_true", help="print everything as JSON")
    action.add_argument("--extract", metavar="IMAGE", help="write one image, chosen by its target or its number")
    action.add_argument("--assembly", "--asm", metavar="IMAGE", help="print the assembly of a target or of one image")
    parser.add_argument("-o", "--output", metavar="FILE", help="where --extract writes (default: STEM.TARGET.SUFFIX)")


def run(arguments: argparse.Namespace) -> str:
    if arguments.output is not None and arguments.extract is None:
        raise OptionError("-o is for --extract; to keep other output, redirect it with >")
    path = Path(arguments.file)
    items = _read(path)
    if arguments.extract is not None:
        return _extract(path, _chosen(items, arguments.extract), arguments.output)
    if arguments.assembly is not None:
        return "\n".join(map(_assembly, _chosen(items, arguments.assembly)))
    described = list(map(_describe, items))
    return json.dumps({"file": str(path), "images": described}, indent=2) if arguments.json else _text(described)


def _read(path: Path) -> list[_Item]:
    data = read_input(path, MAX_FILE_BYTES, FormatError, (offload.MAGIC, *archive.MAGICS))
    items: list[_Item] = []
    for member, content in archive.members(data, path) if data.startswith(archive.MAGICS) else [("", data)]:
        name = f"{path}({member})" if member else str(path)
        entries = file.unpack_entries(content, name)
        is_ours = any(file.KEY in entry.strings for entry in entries)
        for index, entry in enumerate(entries):
            items.append(_Item(len(items), entry, file.read_image(entries, index, name) if is_ours else None, member))
    return items


def _chosen(items: Sequence[_Item], key: str) -> list[_Item]:
    found = [item for item in items if key in (str(item.number), item.target)]
    if not found and not key.isdigit():
        try:
            names = [target.name for target in dpcpp.named(key)]
        except OptionError:
            names = []
        found = [item for item in items if item.target in names]
    if not found:
        held = list(dict.fromkeys(printable(item.target) for item in items))
        raise OptionError(
            f"there is no image '{key}'{did_you_mean(key, held)}; "
            f"give one of {', '.join(held)}, or a number below {len(items)}"
        )
    return found


def _extract(path: Path, items: Sequence[_Item], chosen_output: str | None) -> str:
    if len(items) > 1:
        numbers = ", ".join(str(item.number) for item in items)
        raise OptionError(f"{len(items)} images match; choose one by its number: {numbers}")
    (item,) = items
    if chosen_output == "-":
        sys.stdout.buffer.write(item.entry.image)
        return ""
    label = item.target if item.image else item.number  # another tool's name could lead out of this folder
    output = Path(chosen_output or f"{path.stem}.{label}.{_SUFFIXES.get(item.kind, 'bin')}")
    check_output(output, [path])
    write_output(output, item.entry.image)
    return "" if chosen_output else str(output)


def _assembly(item: _Item) -> str:
    if item.kind == "ptx":
        return "\n".join(map(printable, item.entry.image.decode(errors="replace").expandtabs().splitlines()))
    if item.image is None:
        raise OptionError(f"image {item.number} is not one of this Polyarch's; use --extract and its vendor's tools")
    if not item.image.code:
        raise OptionError(f"image {item.number}, for {item.target}, has no code: all its kernels were left out")
    if item.kind == "bitcode":
        from polyarch.driver.job import unit_of

        return unit_of(item.image.code, ()).ir
    return _backend(item.image).disassemble(item.image)


def _backend(image: DeviceImage) -> "Backend":
    backend: Backend = import_module(f"polyarch.backends.{image.target.family}").BACKEND
    return backend


def _describe(item: _Item) -> dict[str, Any]:
    strings, image = item.entry.strings, item.image
    # A CPU's registers are not a budget, so its back end need not be loaded.
    is_measured = image and image.code and not image.is_object and image.target.family not in ("cpu", "portable")
    resources = _backend(image).resources(image) if image and is_measured else {}
    return {
        "index": item.number,
        **({"member": item.member} if item.member else {}),
        "target": item.target,
        "triple": strings.get("triple", ""),
        "kind": item.kind,
        "state": "foreign" if image is None else "object" if image.is_object else "linked",
        "size": len(item.entry.image),
        "options": strings.get("compile-opts", ""),
        "link_options": strings.get("link-opts", ""),
        "keys": {key: value for key, value in strings.items() if key != file.KEY},
        "kernels": [_describe_kernel(kernel, resources) for kernel in image.kernels] if image else [],
        "omitted": [{"name": name, "reason": reason} for name, reason in image.omitted] if image else [],
    }


def _describe_kernel(kernel: Signature, resources: Mapping[str, "Resources"]) -> dict[str, Any]:
    measured = resources.get(kernel.symbol)
    parameters = [each for each in kernel.parameters if each.kind not in IMPLICIT_KINDS]
    return {
        "name": kernel.name,
        "symbol": kernel.symbol,
        "language": kernel.language,
        "declaration": f"{kernel.name}({', '.join(_declare(each, kernel.language) for each in parameters)})",
        "strided": kernel.strided,
        "apart": kernel.apart,
        "merge": kernel.merge,
        "exact_group": kernel.exact_group,
        "registers": measured and measured.registers,
        "local_memory": kernel.local_bytes,
        "private_memory": measured and measured.private_bytes,
        "features": kernel.features,
        "required_group_size": kernel.required_group_size,
        "default_group_size": kernel.default_group_size,
        "sub_group_size": kernel.sub_group_size or None,
        # JSON has no infinity, so a constant's value is in the declaration alone.
        "parameters": [{k: v for k, v in each._asdict().items() if k != "value"} for each in parameters],
    }


def _declare(parameter: Parameter, language: str) -> str:
    if language != "python":
        return f"{parameter.declaration} {parameter.name}"
    value = f" = {parameter.value}" if parameter.kind == "constant" else ""
    return f"{parameter.name}: {parameter.declaration}{value}"


def _text(images: Sequence[dict[str, Any]]) -> str:
    rows = [
        (each["index"], each["target"], each["triple"], _kind(each), each["size"], _all_options(each))
        for each in images
    ]
    sections = [table(("Image", "Target", "Triple", "Kind", "Bytes", "Options"), rows)]
    uses = [
        (
            each["index"],
            each["target"],
            _label(kernel),
            kernel["registers"] or "-",
            kernel["local_memory"],
            _needs(kernel),
        )
        for each in images
        for kernel in each["kernels"]
    ]
    if uses:
        sections.append(table(("Image", "Target", "Kernel", "Registers", "Local bytes", "Needs"), uses))
        sections.append("\n".join(["Kernels", *_declarations(images)]))
    if omitted := [(each["target"], *kernel.values()) for each in images for kernel in each["omitted"]]:
        sections.append(table(("Target", "Left out", "Because"), omitted))
    return "\n\n".join(sections)


def _kind(image: dict[str, Any]) -> str:
    notes = filter(None, [image.get("member"), image["state"] == "object" and "not linked"])
    return ", ".join([image["kind"], *notes])


def _all_options(image: dict[str, Any]) -> str:
    """Our own `compile-opts` hold every stage's words."""
    return " ".join(filter(None, [image["options"], image["state"] == "foreign" and image["link_options"]]))


def _label(kernel: dict[str, Any]) -> str:
    variant = [trait for trait in ("strided", "apart") if kernel[trait]]
    sizes = {"merge": kernel["merge"], "group": kernel["exact_group"]}
    variant += [f"{label} {'x'.join(map(str, size))}" for label, size in sizes.items() if size]
    return f"{kernel['name']} ({', '.join(variant)})" if variant else str(kernel["name"])


def _needs(kernel: dict[str, Any]) -> str:
    group, sub_group = "x".join(map(str, kernel["required_group_size"])), kernel["sub_group_size"]
    return ", ".join(
        filter(None, [*kernel["features"], group and f"group {group}", sub_group and f"sub-group {sub_group}"])
    )


def _declarations(images: Sequence[dict[str, Any]]) -> list[str]:
    """Options can give a kernel other parameters on other targets, or leave it out."""
    holders: dict[str, dict[str, None]] = {}
    for image in images:
        for kernel in image["kernels"]:
            holders.setdefault(printable(kernel["declaration"]), {})[image["target"]] = None
    count = len({image["target"] for image in images})
    return [f"  {text}" + f"  [{', '.join(names)}]" * (len(names) < count) for text, names in holders.items()]
