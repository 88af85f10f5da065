// Stands in for NVIDIA's driver, to test what the adapter and the launch stub ask of it. Memory is the host's, and a
// launch is only printed: its stream, grid, group, shared memory and the words of its first MOCK_SLOTS arguments.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned long word;
enum { OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_FOUND = 500, NOT_READY = 600, CONTEXT = 0x1000 };
static __thread int depth;
static word handles = 0x2000;
word events_recorded, last_arguments[64];

#define IN_CONTEXT if (!depth) return INVALID_CONTEXT
#define DOES(name, parameters, work) int name parameters { work; return 0; }
#define NEEDS_CONTEXT(name, parameters, work) int name parameters { IN_CONTEXT; work; return 0; }
#define ALLOCATES(name) NEEDS_CONTEXT(name, (void **out, word n), if (posix_memalign(out, 256, n)) return OUT_OF_MEMORY)
#define FILLS(name, type) NEEDS_CONTEXT(name, (type *to, type value, word n), while (n--) to[n] = value)

static int attribute(int which) {
    switch (which) {
    case 1: case 2: case 3: return 1024;    // threads in a block, and along x and y
    case 4: return 64;
    case 5: return 2147483647;              // blocks along x, y and z
    case 6: case 7: return 65535;
    case 10: return 32;                     // a warp
    case 16: return 132;                    // multiprocessors
    case 75: return 9;                      // the major compute capability
    case 97: return 232448;                 // shared memory, on request
    default: return 0;
    }
}

DOES(cuInit, (void), )
DOES(cuDriverGetVersion, (int *out), *out = 13000)
DOES(cuGetErrorString, (int error, const char **out), *out = "a mock error")
DOES(cuDeviceGetCount, (int *out), *out = 1)
DOES(cuDeviceGet, (int *out, int index), *out = index)
DOES(cuDeviceGetName, (char *out), strcpy(out, "Mock"))
DOES(cuDeviceTotalMem, (word *out), *out = 1ul << 36)
DOES(cuDeviceGetAttribute, (int *out, int which), *out = attribute(which))
DOES(cuDevicePrimaryCtxRetain, (word *out), *out = CONTEXT)
DOES(cuCtxGetCurrent, (word *out), *out = depth ? CONTEXT : 0)
DOES(cuCtxPushCurrent, (word context), if (context != CONTEXT) return INVALID_CONTEXT; depth++)
DOES(cuCtxPopCurrent, (void), IN_CONTEXT; depth--)
int cuCtxPushCurrent_v2(word context) { return cuCtxPushCurrent(context); }
int cuCtxPopCurrent_v2(void) { return cuCtxPopCurrent(); }
NEEDS_CONTEXT(cuCtxSynchronize, (void), )
NEEDS_CONTEXT(cuStreamCreate, (word *out), *out = handles++)
NEEDS_CONTEXT(cuStreamDestroy, (void), )
NEEDS_CONTEXT(cuStreamSynchronize, (void), )
int cuStreamQuery(void) { IN_CONTEXT; return getenv("MOCK_BUSY") ? NOT_READY : 0; }
NEEDS_CONTEXT(cuStreamWaitEvent, (void), )
NEEDS_CONTEXT(cuEventCreate, (word *out), *out = handles++)
NEEDS_CONTEXT(cuEventRecord, (void), events_recorded++)
NEEDS_CONTEXT(cuEventQuery, (void), )
NEEDS_CONTEXT(cuEventElapsedTime, (float *out), *out = 1)
NEEDS_CONTEXT(cuModuleLoadData, (word *out, const char *code), if (memcmp(code, "\177ELF", 4)) abort(); *out = handles++)
NEEDS_CONTEXT(cuModuleUnload, (void), )
NEEDS_CONTEXT(cuModuleGetFunction, (word *out), *out = handles++)
NEEDS_CONTEXT(cuFuncGetAttribute, (int *out, int which), *out = which ? 0 : 1024)
NEEDS_CONTEXT(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *out, word function, int threads),
              *out = 65536 / (threads * atoi(getenv("MOCK_REGISTERS") ?: "32")))
NEEDS_CONTEXT(cuFuncSetAttribute, (void), )
ALLOCATES(cuMemAlloc) ALLOCATES(cuMemHostAlloc) ALLOCATES(cuMemAllocManaged)
NEEDS_CONTEXT(cuMemFree, (void *address), free(address))
NEEDS_CONTEXT(cuMemFreeHost, (void *address), free(address))
NEEDS_CONTEXT(cuMemcpyAsync, (void *to, void *from, word n), memcpy(to, from, n))
FILLS(cuMemsetD8Async, unsigned char) FILLS(cuMemsetD16Async, unsigned short) FILLS(cuMemsetD32Async, unsigned)

int cuLaunchKernel(word function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned deep,
                   unsigned shared, word stream, word **arguments) {
    IN_CONTEXT;
    const char *count = getenv("MOCK_SLOTS");
    if (!count) return 0;
    printf("%lx %lx %u %u %u %u %u %u %u", function, stream, x, y, z, width, height, deep, shared);
    for (int i = 0; i < atoi(count); i++) printf(" %lx", last_arguments[i] = *arguments[i]);
    return puts(""), fflush(stdout);
}

int cuGetProcAddress_v2(const char *name, void **out) {
    *out = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    return *out ? 0 : NOT_FOUND;
}
