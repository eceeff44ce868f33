/** Work that the compiler cannot skip. */
export function burn(seed, steps) {
  let value = seed;
  for (let step = 0; step < steps; step++) value = (Math.imul(value, 31) + step) | 0;
  return value & 0xffff;
}
