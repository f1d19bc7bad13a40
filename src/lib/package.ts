import { fileURLToPath } from 'node:url';

export const IS_BUILT = !import.meta.url.endsWith('.ts');

/** One of pawl's own files. The build puts this code into `dist/parts/`, which is as deep as `src/lib/`. */
export function inPackage(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
