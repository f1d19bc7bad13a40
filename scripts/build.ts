/** Node would take a third of a short command's time to find and load the sources one by one, so they are bundled. */
import { readFile, writeFile } from 'node:fs/promises';
import { build } from 'vite';
import { inPackage } from '../src/lib/package.js';
import { bundleWorkflows } from './bundle-workflows.js';

/** Nearly every command needs these. The others are loaded from `node_modules` where they are needed. */
const BUNDLED_LIBRARIES = [
  ...['@exodus/bytes', 'commander', 'escape-string-regexp', 'get-port', 'js-yaml', 'leven', 'lru-cache'],
  ...['p-limit', 'p-memoize', 'p-retry', 'p-timeout', 'parse-duration', 'semver', 'zod'],
];

/** In the order in which a command loads them. Each has what these files import, unless an earlier one has it. */
const PARTS = {
  heap: /src\/lib\/heap\.ts$/,
  kinds: /src\/upgrades\/\w+\/index\.ts$/,
  commands: /src\/cli\/program\.ts$/,
  runs: /src\/(service\/runs\/index|cli\/progress|cli\/requests)\.ts$/,
  clusters: /src\/(config\/(clusters|worker-config|clusterctl)|kube\/kubeconfig\/kubeconfig|service\/runs\/plan)\.ts$/,
};

const { dependencies } = JSON.parse(await readFile(inPackage('package.json'), 'utf8'));
const groups = Object.entries(PARTS).map(([name, test], index, all) => ({ name, test, priority: all.length - index }));

await build({
  configFile: false,
  root: inPackage(''),
  logLevel: 'warn',
  ssr: { noExternal: true, external: Object.keys(dependencies).filter((name) => !BUNDLED_LIBRARIES.includes(name)) },
  build: {
    ssr: true,
    target: 'node20',
    license: { fileName: 'licenses.md' },
    rolldownOptions: {
      input: { 'cli/main': 'src/cli/main.ts', worker: 'src/worker.ts' },
      output: { chunkFileNames: 'parts/[name]-[hash].js', comments: false, codeSplitting: { groups } },
    },
  },
});

// Bundling at start-up would cost every command two seconds and 100 MB.
await writeFile(inPackage('dist/workflow-bundle.js'), await bundleWorkflows());
