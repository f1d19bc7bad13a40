import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** Where `PAWL_LAB_PROGRAMS` has the program of the image `…/NAME:TAG`: the file `NAME@TAG`. */
export function programOf(image: string): string | undefined {
  const folder = process.env.PAWL_LAB_PROGRAMS;
  const path = folder && resolve(join(folder, image.replace(/^.*\//, '').replace(':', '@')));
  return path && existsSync(path) ? path : undefined;
}
