"""One row for each architecture."""

from typing import Literal, NamedTuple

from polyarch.errors import OptionError, did_you_mean

KIB = 1024
MAX_GROUP_SIZE = 1024
MAX_PRIVATE_BYTES = 512 * KIB
PORTABLE_TRIPLE = "spir64-unknown-unknown"

Family = Literal["cpu", "nvidia", "amd", "spirv", "intel", "portable"]


class Target(NamedTuple):
    name: str
    family: Family
    triple: str
    description: str
    # A device runs the images of its own series up to its own level.
    series: str = ""
    level: int = 0
    local_memory: int = 0
    vector_bits: int = 0
    vector_registers: int = 0
    # What a host needs beyond the levels below this one, by LLVM's names.
    host_features: tuple[str, ...] = ()
    capabilities: frozenset[str] = frozenset(["fp64", "fp16", "atomics64"])
    max_group_size: int = MAX_GROUP_SIZE
    sub_group_sizes: tuple[int, ...] = (32, *range(1, 32), *range(33, 65))  # the default first
    private_memory: int = MAX_PRIVATE_BYTES  # for each work-item
    vendor_features: tuple[str, ...] = ()  # what some of a vendor's options need

    @property
    def processor(self) -> str:
        """LLVM's name for it."""
        return "generic" if self.name == "aarch64" else self.name

    @property
    def has_mask_registers(self) -> bool:
        return self.vector_bits >= 512

    @property
    def has_fused_multiply_add(self) -> bool:
        return self.series != "x86_64" or self.level >= 3

    def runs(self, image: "Target") -> bool:
        if (self.family, image.family) == ("intel", "spirv"):
            return True
        return image.series == self.series and image.level <= self.level


def _x86(level: int, description: str, vector_bits: int, registers: int, features: str) -> Target:
    name, triple = f"x86-64-v{level}", "x86_64-unknown-linux-gnu"
    return Target(
        name, "cpu", triple, description, "x86_64", level, 1024 * KIB, vector_bits, registers, tuple(features.split())
    )


def _nvidia(level: int, description: str, local_kib: int, series: str = "") -> Target:
    triple, series = "nvptx64-nvidia-cuda", series or f"sm_{level // 10}"
    return Target(f"sm_{level}", "nvidia", triple, description, series, level, local_kib * KIB, sub_group_sizes=(32,))


def _amd(name: str, description: str, wavefront: int, local_kib: int = 64) -> Target:
    """A wavefront of 64 has just under 128 KiB of scratch memory for each lane, and spills need some of it."""
    target = Target(name, "amd", "amdgcn-amd-amdhsa", description, name, 1, local_kib * KIB)
    return target._replace(sub_group_sizes=(wavefront,), private_memory=96 * KIB)


def _intel(
    name: str, description: str, capabilities: str, max_group_size: int, local_kib: int = 64, narrowest: int = 8
) -> Target:
    """Its level is above SPIR-V's, so a device prefers its own code."""
    return Target(
        name,
        "intel",
        "spir64_gen-unknown-unknown",
        description,
        name,
        SPIRV.level + 1,
        local_kib * KIB,
        capabilities=frozenset(capabilities.split()),
        max_group_size=max_group_size,
        sub_group_sizes=tuple(size for size in (32, 16, 8) if size >= narrowest),
        vendor_features=("large-grf",) * name.startswith(("acm", "pvc")),
    )


# Its limits are the device's, which the runtime checks.
SPIRV = Target(
    "spirv",
    "spirv",
    "spirv64-unknown-unknown",
    "SPIR-V, for an OpenCL or Level Zero driver to finish",
    "spirv",
    1,
    sub_group_sizes=(32, 4, 8, 16, 64),
)
PORTABLE = Target("portable", "portable", PORTABLE_TRIPLE, "LLVM IR, built at load for a device with no image")

TARGETS = {
    target.name: target
    for target in (
        _x86(2, "x86-64 with SSE4.2", 128, 16, "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"),
        _x86(3, "x86-64 with AVX2", 256, 16, "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"),
        _x86(4, "x86-64 with AVX-512", 512, 32, "avx512bw avx512cd avx512dq avx512f avx512vl"),
        Target(
            "aarch64", "cpu", "aarch64-unknown-linux-gnu", "64-bit Arm with Neon", "aarch64", 1, 1024 * KIB, 128, 32
        ),
        _nvidia(75, "NVIDIA Turing (T4, RTX 20)", 64),
        _nvidia(80, "NVIDIA Ampere (A100)", 163),
        _nvidia(86, "NVIDIA Ampere (A10, RTX 30)", 99),
        _nvidia(87, "NVIDIA Ampere (Jetson Orin)", 163, "orin"),  # Tegra shares no cubins with the others
        _nvidia(89, "NVIDIA Ada (L4, RTX 40)", 99),
        _nvidia(90, "NVIDIA Hopper (H100, H200)", 227),
        _nvidia(100, "NVIDIA Blackwell (B200)", 227),
        _nvidia(103, "NVIDIA Blackwell (B300)", 227),
        _nvidia(110, "NVIDIA Blackwell (Jetson Thor)", 227),
        _nvidia(120, "NVIDIA Blackwell (RTX 50)", 99),
        _nvidia(121, "NVIDIA Blackwell (DGX Spark)", 99),
        _amd("gfx908", "AMD CDNA (MI100)", 64),
        _amd("gfx90a", "AMD CDNA 2 (MI210, MI250)", 64),
        _amd("gfx942", "AMD CDNA 3 (MI300, MI325)", 64),
        _amd("gfx950", "AMD CDNA 4 (MI350, MI355)", 64, 160),
        _amd("gfx1030", "AMD RDNA 2 (RX 6800, RX 6900)", 32),
        _amd("gfx1100", "AMD RDNA 3 (RX 7900)", 32),
        _amd("gfx1101", "AMD RDNA 3 (RX 7700, RX 7800)", 32),
        _amd("gfx1102", "AMD RDNA 3 (RX 7600)", 32),
        _amd("gfx1103", "AMD RDNA 3 (Radeon 780M)", 32),
        _amd("gfx1150", "AMD RDNA 3.5 (Radeon 890M)", 32),
        _amd("gfx1151", "AMD RDNA 3.5 (Radeon 8060S)", 32),
        _amd("gfx1200", "AMD RDNA 4 (RX 9060)", 32),
        _amd("gfx1201", "AMD RDNA 4 (RX 9070)", 32),
        SPIRV,
        _intel("bdw", "Intel Gen8 (Broadwell)", "fp64 fp16 atomics64", 256),
        _intel("skl", "Intel Gen9 (Skylake)", "fp64 fp16 atomics64", 256),
        _intel("kbl", "Intel Gen9 (Kaby Lake)", "fp64 fp16 atomics64", 256),
        _intel("cfl", "Intel Gen9 (Coffee Lake)", "fp64 fp16 atomics64", 256),
        _intel("whl", "Intel Gen9 (Whiskey Lake)", "fp64 fp16 atomics64", 256),
        _intel("aml", "Intel Gen9 (Amber Lake)", "fp64 fp16 atomics64", 256),
        _intel("cml", "Intel Gen9 (Comet Lake)", "fp64 fp16 atomics64", 256),
        _intel("apl", "Intel Gen9 (Apollo Lake)", "fp64 fp16", 256),
        _intel("glk", "Intel Gen9 (Gemini Lake)", "fp64 fp16", 256),
        _intel("icllp", "Intel Gen11 (Ice Lake)", "fp16 atomics64", 256),
        _intel("ehl", "Intel Gen11 (Elkhart Lake)", "fp16", 256),
        _intel("jsl", "Intel Gen11 (Jasper Lake)", "fp16", 256),
        _intel("tgllp", "Intel Xe-LP (Tiger Lake)", "fp16 atomics64", 512),
        _intel("rkl", "Intel Xe-LP (Rocket Lake)", "fp16 atomics64", 512),
        _intel("adl-s", "Intel Xe-LP (Alder Lake S)", "fp16 atomics64", 512),
        _intel("adl-p", "Intel Xe-LP (Alder Lake P)", "fp16 atomics64", 512),
        _intel("adl-n", "Intel Xe-LP (Alder Lake N)", "fp16 atomics64", 512),
        _intel("dg1", "Intel Xe-LP (Iris Xe MAX)", "fp16 atomics64", 512),
        _intel("acm-g10", "Intel Xe-HPG (Arc A750, A770, Flex 170)", "fp16 atomics64", 1024),
        _intel("acm-g11", "Intel Xe-HPG (Arc A380, Flex 140)", "fp16 atomics64", 1024),
        _intel("acm-g12", "Intel Xe-HPG (Arc A570M)", "fp16 atomics64", 1024),
        _intel("pvc", "Intel Xe-HPC (Data Center GPU Max)", "fp64 fp16 atomics64", 1024, 128, narrowest=16),
        PORTABLE,
    )
}

# ocloc's and DPC++'s other names for Intel's devices, and their versions as `ocloc ids` prints them.
SYNONYMS = {
    synonym: name
    for name, synonyms in {
        "bdw": "8.0.0",
        "skl": "9.0.9",
        "kbl": "9.1.9",
        "cfl": "9.2.9",
        "apl": "9.3.0 bxt",
        "glk": "9.4.0",
        "whl": "9.5.0",
        "aml": "9.6.0",
        "cml": "9.7.0",
        "icllp": "11.0.0 icl",
        "ehl": "11.2.0",
        "tgllp": "12.0.0 tgl",
        "rkl": "12.1.0",
        "adl-s": "12.2.0 rpl-s",
        "adl-p": "12.3.0",
        "adl-n": "12.4.0",
        "dg1": "12.10.0",
        "acm-g10": "12.55.8 dg2-g10 ats-m150",
        "acm-g11": "12.56.5 dg2-g11 ats-m75",
        "acm-g12": "12.57.0 dg2-g12",
        "pvc": "12.60.7",
    }.items()
    for synonym in synonyms.split()
}

NATIVE_CPU = "native_cpu"
DEFAULT_TARGETS = (NATIVE_CPU, PORTABLE.name)


def cpu_levels() -> list[Target]:
    """Every baseline level of the host's architecture, lowest first."""
    from os import uname

    return [target for target in TARGETS.values() if target.series == uname().machine]


def nvidia_target(major: int, minor: int) -> Target | None:
    """The target for a GPU of some compute capability: its own, or else the nearest whose cubins it runs."""
    device = _nvidia(10 * major + minor, "", 0)
    usable = [target for target in TARGETS.values() if target.name == device.name or device.runs(target)]
    return max(usable, key=lambda target: target.level, default=None)


def targets_named(name: str) -> list[Target]:
    if name == NATIVE_CPU and cpu_levels():
        return cpu_levels()
    name = SYNONYMS.get(name, name)
    if name not in TARGETS:
        suggestion = did_you_mean(name, [*TARGETS, NATIVE_CPU])
        raise OptionError(f"unknown target '{name}'{suggestion}; `polyarch targets` lists them")
    return [TARGETS[name]]
