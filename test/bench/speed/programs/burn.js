/** Work that no compiler can skip. It runs in the engine's own library, so it costs the same at every stage of the JIT. */
export function burn(seed, steps) {
  let value = seed;
  for (let step = 0; step < steps; step++) value = Math.sin(value) + 2;
  return Math.round(value * 10_000);
}
