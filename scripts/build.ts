import { writeFile } from 'node:fs/promises';
import { build } from 'vite';
import { inPackage } from '../src/lib/package.js';
import { bundleWorkflows } from './bundle-workflows.js';

/** Every command needs these, and they come in many small files. */
const BUNDLED_LIBRARIES = ['@exodus/bytes', 'commander', 'semver', 'zod'];

// Node takes a quarter of a short command's time to find and load the sources one by one.
await build({
  configFile: false,
  root: inPackage(''),
  logLevel: 'warn',
  ssr: { noExternal: BUNDLED_LIBRARIES },
  build: {
    ssr: true,
    target: 'node20',
    license: { fileName: 'licenses.md' },
    rolldownOptions: {
      input: { 'cli/main': 'src/cli/main.ts', worker: 'src/worker.ts' },
      output: { chunkFileNames: 'parts/[name]-[hash].js', comments: false },
    },
  },
});

// Bundling at start-up would cost every command two seconds and 100 MB.
await writeFile(inPackage('dist/workflow-bundle.js'), await bundleWorkflows());
