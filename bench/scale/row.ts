import type { Site } from './site.js';

export const SIZES = {
  usual: { clusters: 100, records: 1000, releases: 300, pools: 50, files: 500 },
  large: { clusters: 1000, records: 10_000, releases: 3000, pools: 500, files: 5000 },
};

export type Size = typeof SIZES.usual;

export interface Row {
  /** For `--rows`, which takes a row's name, or its beginning. */
  name: string;
  /** What the job itself grows with. */
  grows: keyof Size | 'runs' | 'nothing';
  /**
   * Called once for each size, the usual one first. It brings its inputs up to `site.size`, asks through `site.serve()`,
   * and throws unless each answer is right and whole.
   */
  run(site: Site): Promise<void>;
}
