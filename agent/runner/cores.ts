import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

/** Node would count the PC's cores, and a pool of workers of that size only gets in its own way. */
export function adoptCores(): void {
  const cores = Number(process.env.IDLEGRID_CORES ?? 1);
  os.availableParallelism = () => cores;
  syncBuiltinESMExports();
}
