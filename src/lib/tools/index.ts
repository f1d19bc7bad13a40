import { type FindOptions, findProgram } from './install.js';
import type { Program } from './program.js';

const TEMPORAL_VERSION = '1.7.0';
const HELM_VERSION = '4.2.0';

const TOOLS = {
  temporal: {
    name: 'temporal',
    version: TEMPORAL_VERSION,
    condaPackage: 'temporalio-cli',
    release: ({ os, arch }) => ({
      baseUrl: 'https://github.com/temporalio/cli/releases/download',
      file: `v${TEMPORAL_VERSION}/temporal_cli_${TEMPORAL_VERSION}_${os}_${arch}.tar.gz`,
      checksums: `v${TEMPORAL_VERSION}/checksums.txt`,
      member: 'temporal',
    }),
  },
  helm: {
    name: 'helm',
    version: HELM_VERSION,
    condaPackage: 'kubernetes-helm',
    release: ({ os, arch }) => ({
      baseUrl: 'https://get.helm.sh',
      file: `helm-v${HELM_VERSION}-${os}-${arch}.tar.gz`,
      checksums: `helm-v${HELM_VERSION}-${os}-${arch}.tar.gz.sha256sum`,
      member: `${os}-${arch}/helm`,
    }),
  },
} satisfies Record<string, Program>;

/** The absolute path of a program that pawl runs: from PATH, or else a pinned version in pawl's cache. */
export function findTool(name: keyof typeof TOOLS, options: FindOptions = {}): Promise<string> {
  return findProgram(TOOLS[name], options);
}
