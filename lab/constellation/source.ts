/** A small source tree in the layout of one of upstream's tags, with what changed at that version. It has none of their text. */
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { minorOf } from '../../src/lib/kubernetes-versions.js';
import { dumpYaml } from '../../src/lib/text/yaml.js';
import { reaches } from '../../src/upgrades/constellation/versions.js';
import { deployment } from '../samples/parts.js';
import { componentsOf, type Files, nodeVersionCrd } from './charts.js';

const MODULE = 'github.com/edgelesssys/constellation/v2';
const PATCHED = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];

/** What `--images` needs for a version. */
export function builtImages(version: string): string[] {
  const names = reaches(version, '2.8') ? ['join-service', 'key-service', 'verification-service', 'node-operator'] : [];
  return names.map((name) => `registry.lab.example/${name}:${version}@sha256:${'d'.repeat(64)}`);
}

/** `changes` are by path, and may be a function of the file's text. */
export async function writeSource(
  root: string,
  version: string,
  changes: Record<string, string | null | ((text: string) => string)> = {},
): Promise<string> {
  const helm = reaches(version, '2.14') ? 'internal/constellation/helm' : 'cli/internal/helm';
  const charts = Object.entries(chartsOf(version)).map(([path, text]) => [`${helm}/charts/${path}`, text]);
  const files: Files = {
    'go.mod': `module ${MODULE}\n`,
    'version.txt': `${version}\n`,
    'internal/constants/constants.go': 'package constants\n\nconst KubernetesPort = 6443\n',
    'internal/versions/components/components.go': COMPONENTS,
    'internal/versions/versions.go': versionsOf(version),
    'internal/config/config.go': CONFIG,
    [`${helm}/loader.go`]: loaderOf(version),
    ...Object.fromEntries(charts),
  };
  for (const [path, change] of Object.entries(changes)) {
    files[path] = typeof change === 'function' ? change(files[path] ?? '') : change;
  }
  for (const [path, text] of Object.entries(files)) {
    if (text === null) continue;
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
  return root;
}

const COMPONENTS = `package components

type Components []*Component
type Component struct {
	Url, Hash, InstallPath string
	Extract bool
}
`;

const CONFIG = `package config

func DefaultForAzureSEVSNP() *Snp {
	return &Snp{
		BootloaderVersion: Level{Value: 3}, TEEVersion: Level{Value: 0},
		SNPVersion: Level{Value: 8}, MicrocodeVersion: Level{Value: 115},
		AMDRootKey: mustParsePEM("a root key"),
	}
}
`;

/** Each release has Kubernetes 1.28 and 1.29, with its own minor as the patch. */
function versionsOf(version: string): string {
  const configs = ['1.28', '1.29'].map((minor) => {
    const kubernetes = `v${minor}.${minorOf(version).split('.')[1]}`;
    const archives = ['cni', 'crictl'].map((name) => ({ ...componentsOf(`${name}-${version}`)[0], extract: true }));
    const downloads = [...archives, ...componentsOf(kubernetes)].map(
      ({ url, hash, installPath, extract = false }) =>
        `{Url: "${url}", Hash: "${hash}", InstallPath: "${installPath}", Extract: ${extract}},`,
    );
    const patches = PATCHED.map(
      (name) => `{Url: "data:application/json;base64,${btoa(`["${name}"]`)}", InstallPath: patchOf("${name}")},`,
    );
    const list = [...downloads, ...(reaches(version, '2.14') ? patches : [])].join('\n');
    return `"${kubernetes}": {\nScaler: "registry.lab.example/scaler:${kubernetes}",\nKubernetesComponents: components.Components{\n${list}\n},\n},`;
  });
  return `package versions

import (
	"fmt"
	"path"
	"${MODULE}/internal/versions/components"
)

const JoinImage = "registry.lab.example/join-service:" + "${version}"

type Config struct {
	Scaler string
	KubernetesComponents components.Components
}

func patchOf(name string) string { return path.Join("/opt/kubernetes/patches", fmt.Sprintf("%s+json.json", name)) }

var VersionConfigs = map[string]Config{
${configs.join('\n')}
}
`;
}

function loaderOf(version: string): string {
  const during = (first: string, end: string, text: string) =>
    reaches(version, first) && !reaches(version, end) ? text : '';
  const since = (first: string, text: string) => during(first, '3.0', text);
  return `package helm

import (
	"encoding/base64"
	"encoding/json"
	"${MODULE}/internal/cloud/cloudprovider"
	"${MODULE}/internal/constants"
	"${MODULE}/internal/imageversion"
	"${MODULE}/internal/versions"
	"k8s.io/kubeadm"
)

type object map[string]any
type entry struct {
	releaseName string
	chart, values any
}
type maker struct {
	cloud any
	scaler string
}

func newLoader(csp any, k8sVersion string) *maker {
	return &maker{cloud: csp, scaler: versions.VersionConfigs[k8sVersion].Scaler}
}

func pack(name string, own bool, values object) entry {
	chart, _ := loadChartsDir(helmFS, "charts/"+name)
	if own {
		updateVersions(chart)
	}
	return entry{releaseName: name, chart: chart, values: values}
}

func text(value any) string {
	raw, _ := json.Marshal(value)
	return string(raw)
}

func (m *maker) loadReleases(config, state, idFile, masterSecret, attestationVariant any, conformanceMode bool) ([]entry, error) {
	network := object{"k8sServicePort": constants.KubernetesPort}
	${since('2.13', 'network["k8sServiceHost"] = state.InClusterEndpoint')}
	${since('2.14', 'network["encryption"] = object{"strictMode": object{"nodeCIDRList": []string{state.IPCidrNode}}}')}
	if conformanceMode {
		network["cni"] = object{"chainingMode": "portmap"}
	}
	join := object{"csp": m.cloud.String(), "image": ${reaches(version, '2.8') ? 'imageversion.JoinService()' : 'versions.JoinImage'}}
	${since('2.7', 'join["attestationVariant"] = attestationVariant.String()')}
	${during('2.7', '2.8', 'join["measurements"] = text(config.GetMeasurements())')}
	${during('2.8', '2.11', 'join["attestationConfig"] = text(config.GetAttestationConfig())')}
	${during('2.10', '2.11', 'join["measurementSalt"] = base64.StdEncoding.EncodeToString(idFile.MeasurementSalt)')}
	services := object{
		"join-service": join,
		"autoscaler": object{"image": m.scaler},
		"key-service": object{"masterSecret": base64.StdEncoding.EncodeToString(masterSecret.Key)},
	}
	switch m.cloud {
	case cloudprovider.Azure:
		${during('2.6', '2.7', 'join["idkeydigests"], join["enforceIdKeyDigest"] = text(config.IDKeyDigests()), config.EnforcesIDKeyDigest()')}
		${during('2.7', '2.8', 'join["idKeyConfig"] = text(kubeadm.Config{})')}
	case cloudprovider.GCP:
		${during('2.6', '2.10', 'services["gcp"] = object{"deployCSIDriver": config.DeployCSIDriver()}')}
	}
	all := []entry{pack("cilium", false, network)}
	${since('2.19', 'all = append(all, pack("coredns", false, object{"clusterIP": kubeadm.GetDNSIP(state).String()}))')}
	all = append(all, pack("constellation-services", true, services))
	all = append(all, pack("constellation-operators", true, object{${since('2.10', '"constellation-operator": object{"constellationUID": state.UID}')}}))
	${since('2.10', 'all = append(all, pack("constellation-csi", true, object{}))')}
	if m.cloud == cloudprovider.AWS {
		${since('2.10', 'all = append(all, pack("aws-load-balancer-controller", false, object{"clusterName": state.Infrastructure.Name}))')}
	}
	return all, nil
}
`;
}

function chartsOf(version: string): Files {
  const chart = (name: string, chartVersion: string, templates: Record<string, string | false>): Files => {
    // The values are in the manifest, so that none can differ unseen.
    const values = `apiVersion: v1\nkind: Secret\nmetadata: {name: ${name}-values}\nstringData: {all: {{ toJson .Values | quote }} }\n`;
    const entries = Object.entries({ values, ...templates }).filter(([, text]) => text);
    return {
      [`${name}/Chart.yaml`]: dumpYaml({ apiVersion: 'v2', name, version: chartVersion }),
      ...Object.fromEntries(entries.map(([file, text]) => [`${name}/templates/${file}.yaml`, text])),
    };
  };
  const workload = (name: string, labels: Record<string, string>, image: string) =>
    dumpYaml(deployment({ name }, labels, { containers: [{ name, image: 'IMAGE' }] })).replace('IMAGE', image);
  const storage = dumpYaml({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'encrypted-rwo' },
    provisioner: 'csi.lab.example',
    parameters: { type: reaches(version, '2.8') ? 'fast' : 'slow' },
  });
  const early = reaches(version, '2.7')
    ? ['measurements', 'idKeyConfig']
    : ['measurements', 'idkeydigests', 'enforceIdKeyDigest'];
  const keys = reaches(version, '2.8') ? ['attestationConfig'] : early;
  const joinValue = (key: string) => `{{ index .Values "join-service" "${key}" | default "" | quote }}`;
  const joinConfig = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: join-config}\ndata:\n${keys.map((key) => `  ${key}: ${joinValue(key)}\n`).join('')}binaryData:\n  measurementSalt: ${joinValue('measurementSalt')}\n`;
  const dns = `apiVersion: v1\nkind: Service\nmetadata: {name: kube-dns}\nspec:\n  clusterIP: {{ .Values.clusterIP }}\n  ports: [{name: dns, port: 53, protocol: UDP}]\n`;
  const cilium = reaches(version, '2.24') ? '1.15.19' : reaches(version, '2.14') ? '1.15.0' : '1.12.1';
  return {
    ...chart('cilium', cilium, {}),
    ...chart('coredns', '0.0.0', {
      dns,
      pods: workload('coredns', { 'k8s-app': 'kube-dns' }, 'registry.lab.example/coredns:helm'),
    }),
    ...chart('constellation-services', '0.0.0', {
      pods: workload('join-service', { app: 'join' }, joinValue('image')),
      config: !reaches(version, '2.11') && joinConfig,
      storage: !reaches(version, '2.10') && storage,
    }),
    ...chart('constellation-operators', '0.0.0', {}),
    'constellation-operators/crds/nodeversion.yaml': dumpYaml(nodeVersionCrd(version)),
    ...chart('constellation-csi', '0.0.0', { storage }),
    ...chart('aws-load-balancer-controller', reaches(version, '2.21') ? '1.11.0' : '1.5.4', {}),
  };
}
