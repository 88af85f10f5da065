"""Make a cubin from PTX, and read one."""

import re
import struct
from collections import Counter

from polyarch.backends.contract import Resources
from polyarch.backends.elf import open_elf
from polyarch.errors import CompileError, missing_extra
from polyarch.fatbinary.image import DeviceImage
from polyarch.targets.options import Options
from polyarch.targets.table import Target
from polyarch.targets.tools import NVDISASM

# In `.nv.info`, a record is a format, an attribute and 16 bits. In one format those bits count the bytes that follow.
_RECORD = struct.Struct("<BBH")
_HAS_PAYLOAD = 4
_FRAME_SIZE, _REGISTER_COUNT = 0x11, 0x2F

_REGISTER = re.compile(r"%(?:rs|rd|r)\d+")
_REGISTER_BITS = {"%rs": 16, "%r": 32, "%rd": 64}
_MAY_HOLD_FLOATS = re.compile(r"^\s*(?:mov\.|selp\.|\S*\.b?f\d\d).*", re.MULTILINE)
_STORE = re.compile(rf"(st\.\S*\.b(8|16|32)\s+\[[^]]*],) ({_REGISTER.pattern});")
_ENTRY = re.compile(r"^\.visible \.entry .*?^}", re.MULTILINE | re.DOTALL)
_RELAXED_ATOMIC = re.compile(rf"\batom(\.global\.(?:add|min|max|and|or|xor|inc|dec)\.\w+\s+)({_REGISTER.pattern}), ")


def mask_narrow_stores(ptx: str) -> str:
    """Given the low bytes of a float to store, CUDA 13.0's assembler converts its value to an integer instead."""
    doubtful = set(_REGISTER.findall("".join(_MAY_HOLD_FLOATS.findall(ptx))))

    def masked(store: re.Match[str]) -> str:
        bits, register = int(store[2]), store[3]
        held = _REGISTER_BITS[register.rstrip("0123456789")]
        if held <= bits or register not in doubtful:
            return store[0]
        return f"{{ .reg .b{held} %low; and.b{held} %low, {register}, {(1 << bits) - 1}; {store[1]} %low; }}"

    return _STORE.sub(masked, ptx)


def drop_unused_results(ptx: str) -> str:
    """A thread need not wait for a `red`. A fence does not order one as it does an `atom`, so such code is left."""

    def without_results(entry: re.Match[str]) -> str:
        if "fence" in entry[0] or "membar" in entry[0]:
            return entry[0]
        uses = Counter(_REGISTER.findall(entry[0]))
        return _RELAXED_ATOMIC.sub(lambda atom: f"red{atom[1]}" if uses[atom[2]] == 1 else atom[0], entry[0])

    return _ENTRY.sub(without_results, ptx) if "atom." in ptx else ptx


def assemble(ptx: str, target: Target, options: Options) -> tuple[bytes, str]:
    try:
        from cuda.bindings import nvjitlink

        nvjitlink.version()
    except (ImportError, RuntimeError):
        raise CompileError("error: " + missing_extra(f"building for {target.name}", "cuda")) from None

    words = [f"-arch={target.name}", *options.device]
    if not any(word.startswith("-Xptxas=-O") for word in words):
        words.append(f"-Xptxas=-O{options.optimization}")  # its own -O takes only 0 and 3
    words += [f"-maxrregcount={options.max_registers}"] if options.max_registers else []

    def fetch(what: str) -> bytes:
        buffer = bytearray(getattr(nvjitlink, f"get_{what}_size")(linker))
        if buffer:
            getattr(nvjitlink, f"get_{what}")(linker, buffer)
        return bytes(buffer)

    def log() -> str:
        return "\n".join(filter(None, (fetch(kind).decode().strip("\0\n") for kind in ("error_log", "info_log"))))

    try:
        linker = nvjitlink.create(len(words), words)
    except nvjitlink.nvJitLinkError as error:
        raise CompileError(f"error: this nvJitLink refuses {' '.join(words)} ({error}); upgrade it") from None
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernels.ptx")
        nvjitlink.complete(linker)
        return fetch("linked_cubin"), log()
    except nvjitlink.nvJitLinkError as error:
        raise CompileError(f"error: NVIDIA's assembler failed for {target.name}:\n{log() or error}") from None
    finally:
        nvjitlink.destroy(linker)


def resources(image: DeviceImage) -> dict[str, Resources]:
    found: dict[tuple[str, int], int] = {}
    with open_elf(image) as elf:
        symbols, records, offset = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".nv.info").data(), 0
        while offset < len(records):
            form, attribute, size = _RECORD.unpack_from(records, offset)
            offset += _RECORD.size
            if attribute in (_FRAME_SIZE, _REGISTER_COUNT):
                symbol, value = struct.unpack_from("<II", records, offset)
                found[symbols.get_symbol(symbol).name, attribute] = value
            offset += size if form == _HAS_PAYLOAD else 0
    return {
        each.symbol: Resources(found[each.symbol, _REGISTER_COUNT], each.local_bytes, found[each.symbol, _FRAME_SIZE])
        for each in image.kernels
    }


def disassemble(image: DeviceImage) -> str:
    return NVDISASM.read(image.code, f"showing {image.target.name} assembly", "--print-code")
