import type { JsonObject, KubeObject, KubeType } from './objects.js';

const core = (kind: string): KubeType => ({ apiVersion: 'v1', kind });

export const CONFIG_MAP = core('ConfigMap');
export const EVENT = core('Event');
export const NAMESPACE = core('Namespace');
export const NODE = core('Node');
export const POD = core('Pod');
export const SECRET = core('Secret');
export const SERVICE = core('Service');
export const DEPLOYMENT: KubeType = { apiVersion: 'apps/v1', kind: 'Deployment' };
export const LEASE: KubeType = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' };
export const CRD: KubeType = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export interface Lease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

export type Taint = { key?: string; value?: string; effect?: string };

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean; taints?: Taint[]; providerID?: string };
  status?: { allocatable?: JsonObject; nodeInfo?: { kubeletVersion?: string } };
}
