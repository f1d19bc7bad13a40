/** Small charts that have the names and the hazards of Constellation's, and nothing else of them. */
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { KubeObject } from '../../src/kube/objects.js';
import { CRD } from '../../src/kube/types.js';
import { dumpYaml } from '../../src/lib/text/yaml.js';
import { sha256 } from '../../src/releases/digest.js';
import { type ChartFiles, writeChart } from '../../src/upgrades/constellation/helm/chart.js';
import { type Catalogue, type Component, SERVICES, type Service } from '../../src/upgrades/constellation/input.js';
import { deployment, openCrd } from '../samples/parts.js';

export const ISSUER = { apiVersion: 'certs.lab.example/v1', kind: 'Issuer' };
export const ISSUER_CRD = openCrd({ group: 'certs.lab.example', kind: 'Issuer', versions: ['v1'] });

/** A file's text by its path in the chart. Null removes a file. */
export type Files = Record<string, string | null>;

const CHART_VERSIONS: Record<string, Partial<Record<Service, string>>> = {
  'v2.6.0': { cilium: '1.12.1', 'cert-manager': 'v1.10.0' },
  'v2.7.0': { cilium: '1.12.2', 'cert-manager': 'v1.11.0' },
};

export function serviceImage(name: Service, release: string): string {
  return `registry.lab.example/${name}:${release}`;
}

/** The schema has only the fields that upstream documents, so a misspelt one is pruned as it would be there. */
export function nodeVersionCrd(release: string): KubeObject {
  const object = (properties: object, required?: string[]) => ({ type: 'object', properties, required });
  const each = (names: string[], schema: object) => Object.fromEntries(names.map((name) => [name, schema]));
  const list = { type: 'array', items: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const lists = 'outdated upToDate donors heirs mints awaitingAnnotation obsolete invalid pending conditions';
  const fields = ['image', 'imageVersion', 'kubernetesComponentsReference', 'kubernetesClusterVersion'];
  const status = { ...each(lists.split(' '), list), budget: { type: 'integer' } };
  const schema = object({
    spec: object(each(fields, { type: 'string' })),
    status: object({ ...status, activeclusterversionupgrade: { type: 'boolean' } }, ['budget', 'conditions']),
  });
  const openAPIV3Schema = { ...schema, description: `As of ${release}.` };
  return {
    ...CRD,
    metadata: { name: 'nodeversions.update.edgeless.systems' },
    spec: {
      group: 'update.edgeless.systems',
      scope: 'Cluster',
      names: { kind: 'NodeVersion', plural: 'nodeversions' },
      versions: [
        { name: 'v1alpha1', served: true, storage: true, subresources: { status: {} }, schema: { openAPIV3Schema } },
      ],
    },
  };
}

const CILIUM = `apiVersion: v1
kind: ConfigMap
metadata: {name: cilium-config}
data:
  chart: {{ .Chart.Version | quote }}
  mtu: {{ .Values.network.mtu | quote }}
  mode: {{ .Values.network.mode | quote }}
---
apiVersion: v1
kind: Secret
metadata: {name: cilium-keys}
stringData:
  psk: {{ .Values.psk | quote }}
`;

const JOIN_CONFIG = `{{- if .Values.measurements }}
apiVersion: v1
kind: ConfigMap
metadata: {name: join-config}
data:
  measurements: {{ .Values.measurements | quote }}
binaryData:
  measurementSalt: {{ .Values.measurementSalt | quote }}
{{- end }}
`;

/** Constellation's own charts say 0.0.0 unless `stamped`, as they do in its source tree. */
export function chartOf(name: Service, release: string, changes: Files = {}, stamped = false): ChartFiles {
  const manifest = (chart: string, version = '0.0.0') => dumpYaml({ apiVersion: 'v2', name: chart, version });
  const workload = dumpYaml(
    deployment({ name }, { app: name }, { containers: [{ name: 'main', image: serviceImage(name, release) }] }),
  );
  const own: Partial<Record<Service, Files>> = {
    cilium: { 'values.yaml': 'network: {mtu: 1500, mode: tunnel}\npsk: none\n', 'templates/config.yaml': CILIUM },
    'cert-manager': { 'templates/crd.yaml': dumpYaml(ISSUER_CRD) },
    'constellation-operators': {
      'charts/node-operator/Chart.yaml': manifest('node-operator'),
      'charts/node-operator/crds/nodeversion.yaml': dumpYaml(nodeVersionCrd(release)),
      'charts/node-operator/templates/deployment.yaml': workload,
    },
    'constellation-services': {
      'charts/join-service/Chart.yaml': manifest('join-service'),
      'charts/join-service/templates/config.yaml': JOIN_CONFIG,
      'charts/join-service/templates/deployment.yaml': workload,
    },
  };
  const version = CHART_VERSIONS[release]?.[name] ?? (stamped ? release : undefined);
  const files = Object.entries({ 'Chart.yaml': manifest(name, version), ...own[name], ...changes });
  return Object.fromEntries(files.flatMap(([path, text]) => (text === null ? [] : [[path, btoa(text)]])));
}

export function componentsOf(version: string): Component[] {
  return ['kubelet', 'kubeadm', 'kubectl'].map((name) => ({
    url: `https://downloads.lab.example/${version}/${name}`,
    hash: `sha256:${sha256(`${name} ${version}`)}`,
    installPath: `/run/state/bin/${name}`,
  }));
}

export interface CatalogueOptions {
  kubernetes: string[];
  /** The charts of v2.7.0 that it lists, with changes to each. Default: all four, unchanged. */
  services?: Partial<Record<Service, { files?: Files; values?: Record<string, unknown> }>>;
}

/** Writes a catalogue and its charts, and returns its path. */
export async function writeCatalogue(folder: string, options: CatalogueOptions): Promise<string> {
  const charts: NonNullable<Catalogue['services']>[string] = {};
  await mkdir(folder, { recursive: true });
  for (const name of SERVICES) {
    const listed = options.services ? options.services[name] : {};
    if (!listed) continue;
    await writeChart(chartOf(name, 'v2.7.0', listed.files), join(folder, 'charts', name));
    charts[name] = { chart: `charts/${name}`, values: listed.values };
  }
  const kubernetes = Object.fromEntries(options.kubernetes.map((version) => [version, componentsOf(version)]));
  const path = join(folder, 'catalogue.yaml');
  await writeFile(path, dumpYaml({ version: 1, kubernetes, services: { 'v2.7.0': charts } } satisfies Catalogue));
  return path;
}
