/** The fields that pawl reads of Cluster API's kinds. Where v1beta1 and v1beta2 differ, both spellings are here. */
import type { Condition, KubeObject } from '../../../kube/objects.js';
import type { Schema } from './edits.js';

/** A reference as v1beta1 (`apiVersion`) or v1beta2 (`apiGroup`) writes it. */
export interface Reference {
  apiVersion?: string;
  apiGroup?: string;
  kind: string;
  name: string;
}

export interface Status {
  observedGeneration?: number;
  conditions?: Condition[];
  v1beta2?: { conditions?: Condition[] };
  deprecated?: { v1beta1?: { conditions?: Condition[] } };
}

export interface Cluster extends KubeObject {
  spec?: { controlPlaneRef?: Reference; topology?: Topology };
  status?: Status;
}

export interface ClassKey {
  name: string;
  namespace?: string;
}

interface Topology {
  version: string;
  class?: string;
  classNamespace?: string;
  classRef?: ClassKey;
  controlPlane?: Omit<WorkerTopology, 'name'>;
  workers?: Workers<WorkerTopology>;
}

type Workers<Entry> = Partial<Record<'machineDeployments' | 'machinePools', Entry[]>>;

export interface WorkerTopology {
  name: string;
  class?: string;
  replicas?: number;
  metadata?: { annotations?: Record<string, string> };
}

type VariableDefinition = { required?: boolean; schema?: { openAPIV3Schema?: Schema } };

export interface ClusterClass extends KubeObject {
  spec?: {
    kubernetesVersions?: string[];
    upgrade?: { external?: { generateUpgradePlanExtension?: string } };
    variables?: ({ name: string } & VariableDefinition)[];
    patches?: ClassPatch[];
    infrastructure?: object;
    controlPlane?: object;
    workers?: Workers<{ class: string }>;
  };
  status?: Status & { variables?: { name: string; definitions?: VariableDefinition[] }[] };
}

export interface ClassPatch {
  name: string;
  enabledIf?: string;
  definitions?: { selector: PatchSelector; jsonPatches?: JsonPatch[] }[];
  external?: { generatePatchesExtension?: string; generateExtension?: string };
}

export interface PatchSelector {
  apiVersion: string;
  kind: string;
  matchResources?: {
    controlPlane?: boolean;
    machineDeploymentClass?: { names?: string[] };
    machinePoolClass?: { names?: string[] };
  };
}

export interface JsonPatch {
  op: string;
  path: string;
  value?: unknown;
  valueFrom?: { variable?: string; template?: string };
}

/** A control plane, a MachineDeployment or a MachinePool. */
export interface GroupObject extends KubeObject {
  spec?: {
    clusterName?: string;
    replicas?: number;
    strategy?: { type?: string };
    rollout?: { strategy?: { type?: string } };
    /** A control plane has `version` and the next two, and the others have `template`. */
    version?: string;
    updateStrategy?: string;
    kubeadmConfigSpec?: { clusterConfiguration?: { etcd?: { external?: object } } };
    template?: { spec?: MachineObject['spec'] };
    providerIDList?: string[];
  };
  status?: Status & {
    [counter: string]: unknown;
    version?: string;
    versions?: { version: string; replicas?: number }[];
    ready?: boolean;
    externalManagedControlPlane?: boolean;
    nodeRefs?: { name: string }[];
  };
}

export interface MachineObject extends KubeObject {
  spec?: {
    clusterName?: string;
    version?: string;
    providerID?: string;
    infrastructureRef?: Reference;
    bootstrap?: { configRef?: Reference; dataSecretName?: string };
  };
  status?: { nodeRef?: { name: string }; nodeInfo?: { kubeletVersion?: string } };
}
