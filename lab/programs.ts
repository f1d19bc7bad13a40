import { findProgram } from '../src/lib/tools/install.js';
import type { Program } from '../src/lib/tools/program.js';

const KUBERNETES_VERSION = '1.34.3';
const ETCD_VERSION = '3.4.16';
const COMPOSE_VERSION = '5.5.1';
const JQ_VERSION = '1.8.1';

/** Trades memory for processor time, which is what a test machine lacks. */
export const GO_TUNING = { env: { GOGC: '300', GOMEMLIMIT: '1200MiB' } };

function kubernetes(name: string, condaPackage: string): Program {
  return {
    name,
    version: KUBERNETES_VERSION,
    condaPackage,
    release: ({ os, arch }) => {
      const file = `v${KUBERNETES_VERSION}/bin/${os}/${arch}/${name}`;
      return { baseUrl: 'https://dl.k8s.io/release', file, checksums: `${file}.sha256` };
    },
  };
}

const PROGRAMS = {
  'kube-apiserver': kubernetes('kube-apiserver', 'kubernetes-server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'kubernetes-server'),
  kubectl: kubernetes('kubectl', 'kubernetes-client'),
  jq: {
    name: 'jq',
    version: JQ_VERSION,
    condaPackage: 'jq',
    release: ({ os, arch }) => ({
      baseUrl: 'https://github.com/jqlang/jq/releases/download',
      file: `jq-${JQ_VERSION}/jq-${os === 'darwin' ? 'macos' : os}-${arch}`,
      checksums: `jq-${JQ_VERSION}/sha256sum.txt`,
    }),
  },
  etcd: {
    name: 'etcd',
    version: ETCD_VERSION,
    condaPackage: 'etcd',
    release: ({ os, arch }) => ({
      baseUrl: 'https://github.com/etcd-io/etcd/releases/download',
      file: `v${ETCD_VERSION}/etcd-v${ETCD_VERSION}-${os}-${arch}.tar.gz`,
      checksums: `v${ETCD_VERSION}/SHA256SUMS`,
      member: `etcd-v${ETCD_VERSION}-${os}-${arch}/etcd`,
    }),
  },
  'docker-compose': {
    name: 'docker-compose',
    version: COMPOSE_VERSION,
    condaPackage: 'docker-compose',
    release: ({ os, arch }) => {
      const machine = { amd64: 'x86_64', arm64: 'aarch64' }[arch] ?? arch;
      const file = `v${COMPOSE_VERSION}/docker-compose-${os}-${machine}`;
      return { baseUrl: 'https://github.com/docker/compose/releases/download', file, checksums: `${file}.sha256` };
    },
  },
} satisfies Record<string, Program>;

export function labProgram(name: keyof typeof PROGRAMS): Promise<string> {
  return findProgram(PROGRAMS[name], { log: console.error });
}
