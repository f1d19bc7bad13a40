import type { Site } from './site.js';

export const SIZES = {
  usual: { clusters: 100, records: 1000, releases: 300, pools: 50, files: 500, runs: 200, managers: 10 },
  large: { clusters: 1000, records: 10_000, releases: 3000, pools: 500, files: 5000, runs: 2000, managers: 100 },
};

export type Size = typeof SIZES.usual;

export interface Row {
  /** For `--rows`, which takes a row's name, or its beginning. */
  name: string;
  /** What the job itself grows with. */
  grows: keyof Size | 'nothing';
  /** Rows whose inputs would be in the others' way name a lab of their own. */
  lab?: string;
  /**
   * Called once for each size, the usual one first. It brings its inputs up to `site.size`, asks through `site.serve()`,
   * and throws unless each answer is right and whole.
   */
  run(site: Site): Promise<void>;
}
