import type { KubeObject } from '../../src/kube/objects.js';
import { certManagerObjects } from './cert-manager.js';
import { coreObjects, infrastructureObjects, type Shape } from './providers.js';

export type SampleLabel = 'cluster-api' | 'infrastructure-sample' | 'cert-manager';

export interface ReleaseOptions {
  /** Alters a release before its variables are filled in: change `objects` in place, or return another array. */
  edit?: ((label: SampleLabel, version: string, objects: KubeObject[]) => unknown) | undefined;
  /** New versions, each a copy of another under its own image tag: `{'cluster-api': {'v1.11.2': 'v1.11.1'}}`. */
  extraVersions?: Partial<Record<SampleLabel, Record<string, string>>>;
  /** Default: `SAMPLE_VARIABLES`. */
  variables?: Record<string, string>;
}

export const SAMPLE_VARIABLES = { SAMPLE_CREDENTIALS: 'sample-passphrase' };
export const DEFAULT_CERT_MANAGER = 'v1.16.3';

export const SAMPLE_PROVIDERS = [
  { label: 'cluster-api', name: 'cluster-api', type: 'CoreProvider' },
  { label: 'infrastructure-sample', name: 'sample', type: 'InfrastructureProvider' },
] as const;

const OLD: Shape = { contract: 'v1beta1', apiVersions: ['v1beta1'] };
const NEW: Shape = { contract: 'v1beta2', apiVersions: ['v1beta1', 'v1beta2'] };
const NO_CONTRACT: Shape = { contract: '', apiVersions: ['v1'] };

interface Sample {
  file: string;
  build(version: string, shape: Shape): KubeObject[];
  shapes: Record<string, Shape>;
}

export const SAMPLES: Record<SampleLabel, Sample> = {
  'cluster-api': {
    file: 'core-components.yaml',
    build: coreObjects,
    shapes: {
      'v1.10.0': { ...OLD, legacy: true },
      'v1.10.1': OLD,
      'v1.11.0': NEW,
      'v1.11.1': NEW,
      'v1.12.0': { ...NEW, apiVersions: ['v1beta2'] },
    },
  },
  'infrastructure-sample': {
    file: 'infrastructure-components.yaml',
    build: infrastructureObjects,
    shapes: { 'v0.1.0': OLD, 'v0.1.1': OLD, 'v0.2.0': NEW },
  },
  'cert-manager': {
    file: 'cert-manager.yaml',
    build: certManagerObjects,
    shapes: { 'v1.16.3': NO_CONTRACT, 'v1.17.1': NO_CONTRACT },
  },
};

export function versionsOf(label: SampleLabel, { extraVersions }: ReleaseOptions): string[] {
  return Object.keys({ ...SAMPLES[label].shapes, ...extraVersions?.[label] });
}

export function shapeOf(label: SampleLabel, version: string, options: ReleaseOptions): Shape {
  const source = options.extraVersions?.[label]?.[version] ?? version;
  const shape = SAMPLES[label].shapes[source];
  if (!shape) throw new Error(`There is no sample ${label} ${source}, only ${versionsOf(label, {}).join(', ')}.`);
  return shape;
}

/** A release's objects as published, with `${VARIABLES}` and without clusterctl's labels. */
export function sampleRelease(label: SampleLabel, version: string, options: ReleaseOptions = {}): KubeObject[] {
  // Through JSON, so that no two objects share a part that an edit would change in both.
  const objects = JSON.parse(JSON.stringify(SAMPLES[label].build(version, shapeOf(label, version, options))));
  const edited = options.edit?.(label, version, objects);
  return Array.isArray(edited) ? edited : objects;
}
