// Libraries start a thread for each core of the PC unless they are told otherwise, and those would crowd each other.

const threadCounts = [
  'IDLEGRID_CORES',
  // OpenMP's, which GNU nproc obeys too.
  'OMP_NUM_THREADS',
  // Linear algebra.
  'OPENBLAS_NUM_THREADS',
  'MKL_NUM_THREADS',
  'BLIS_NUM_THREADS',
  // Python and its libraries.
  'PYTHON_CPU_COUNT',
  'LOKY_MAX_CPU_COUNT',
  'NUMEXPR_NUM_THREADS',
  'NUMBA_NUM_THREADS',
  'POLARS_MAX_THREADS',
  // Go, Rust, Julia, R and .NET.
  'GOMAXPROCS',
  'RAYON_NUM_THREADS',
  'JULIA_CPU_THREADS',
  'MC_CORES',
  'DOTNET_PROCESSOR_COUNT',
  // ImageMagick, and libvips.
  'MAGICK_THREAD_LIMIT',
  'VIPS_CONCURRENCY',
];

export function coreVariables(cores: number): Record<string, string> {
  return Object.fromEntries(threadCounts.map((name) => [name, String(cores)]));
}
