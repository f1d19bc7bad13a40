/** Asks a release's own Go source what it would install: which charts, in which order, and with which values. */
import { posix } from 'node:path';
import { format } from 'node:util';
import { isJsonObject, type JsonObject } from '../../../kube/objects.js';
import type { Release } from '../sources/release.js';
import { reaches } from '../versions.js';
import { Interpreter, type Program } from './go/interpreter.js';
import { parametersOf } from './go/syntax.js';
import { type GoMap, originOf, Results, Struct, Unknown, type Value } from './go/values.js';
import { MODULE, readPackage, type SourceTree } from './source-tree.js';
import { templateOf, UnknownValue } from './template.js';

const VERSIONS = 'internal/versions';
const CONFIG = 'internal/config';
/** Upstream's name for each. */
const PROVIDERS = { aws: 'AWS', azure: 'Azure', gcp: 'GCP', openstack: 'OpenStack', qemu: 'QEMU' };

type Setting = Omit<Release['settings'][number], 'releases'>;

export interface LoadedRelease {
  name: string;
  /** Inside the source tree. */
  chart: string;
  /** Upstream gives it Constellation's own version. */
  stamped: boolean;
  values: JsonObject;
}

export class Upstream {
  private constructor(
    private readonly tree: SourceTree,
    private readonly program: Program,
  ) {}

  static async read(tree: SourceTree, images: Record<string, string>): Promise<Upstream> {
    const folders = [tree.helm, VERSIONS, `${VERSIONS}/components`, 'internal/constants'];
    if (startsAttestationConfig(tree)) folders.push(CONFIG);
    const packages = await Promise.all(folders.map(async (each) => [each, await readPackage(tree, each)] as const));
    return new Upstream(tree, { module: MODULE, packages: new Map(packages), standIns: standInsOf(tree, images) });
  }

  /** By Kubernetes version. */
  components(): Record<string, unknown[]> {
    const configs = new Interpreter(this.program).member(VERSIONS, 'VersionConfigs');
    if (!(configs instanceof Map)) throw new UnknownValue(`${VERSIONS} has no VersionConfigs`);
    const entries = [...configs].map(([version, config]) => {
      const list = fieldOf(config, 'KubernetesComponents');
      const components = (Array.isArray(list) ? list : []).map((each) => ({
        url: fieldOf(each, 'url'),
        hash: fieldOf(each, 'hash') || undefined,
        installPath: fieldOf(each, 'installPath'),
        extract: fieldOf(each, 'extract') || undefined,
      }));
      return [version, components];
    });
    return Object.fromEntries(entries);
  }

  /** The releases of a cluster that has the CSI drivers, in upstream's order. */
  releases({ cloud, kubernetes, conformance }: Setting): LoadedRelease[] {
    const { helm, version } = this.tree;
    // Upstream's functions change the maps that its variables hold, so no two settings share an interpreter.
    const go = new Interpreter(this.program);
    const provider = this.program.standIns[`cloudprovider.${PROVIDERS[cloud]}`] ?? null;
    const known: Record<string, Value> = {
      csp: provider,
      k8sVersion: kubernetes,
      conformanceMode: conformance,
      deployCSIDriver: true,
      serviceCIDR: 'given',
      openStackValues: Struct.of('openStackValues', { DeployYawolLoadBalancer: false }),
      config: Struct.of('config', {
        KubernetesVersion: kubernetes,
        GetProvider: () => provider,
        HasProvider: (other) => other === provider,
        // Before v2.10 this is a value, and no release depends on it.
        ...(reaches(version, '2.10') && { DeployCSIDriver: () => true }),
      }),
    };
    // The functions' names and parameters differ between releases, so each argument is chosen by its name.
    const call = (names: string[], receiver?: Struct) => {
      const functions = this.program.packages.get(helm)?.functions;
      const name = names.map((each) => (receiver ? `${receiver.name}.${each}` : each)).find((it) => functions?.has(it));
      const [declared, callee] = [functions?.get(name ?? ''), go.member(helm, name ?? '', receiver)];
      if (!declared || typeof callee !== 'function') throw new UnknownValue(`${helm} has no ${names.join(' or ')}`);
      const result = callee(...parametersOf(declared).map((each) => known[each] ?? new Unknown(each)));
      const [value = null, error] = result instanceof Results ? result.values : [result];
      if (error) throw new UnknownValue(`${name} fails on ${cloud} with ${originOf(error)}`);
      return value;
    };
    const loader = call(['newLoader', 'NewLoader']);
    const loaded = call(['loadReleases', 'LoadReleases', 'Load'], loader instanceof Struct ? loader : undefined);
    return listOf(loaded).map((release) => ({
      name: String(fieldOf(release, 'releaseName')),
      chart: posix.join(helm, String(fieldOf(fieldOf(release, 'chart'), 'path'))),
      stamped: fieldOf(fieldOf(release, 'chart'), 'stamped') === true,
      values: objectOf(templateOf(fieldOf(release, 'values'))),
    }));
  }

  /** What v2.8 wants to know of an Azure SEV-SNP node, and v2.7 did not. */
  azureAttestation(): JsonObject | undefined {
    if (!startsAttestationConfig(this.tree)) return undefined;
    const defaultsOf = new Interpreter(this.program).member(CONFIG, 'DefaultForAzureSEVSNP');
    if (typeof defaultsOf !== 'function') throw new UnknownValue(`${CONFIG} has no DefaultForAzureSEVSNP`);
    const defaults = defaultsOf();
    const keys = ['bootloaderVersion', 'teeVersion', 'snpVersion', 'microcodeVersion'];
    const versions = keys.map((key) => [key, templateOf(fieldOf(fieldOf(defaults, key), 'value'))]);
    return { ...Object.fromEntries(versions), amdRootKey: templateOf(fieldOf(defaults, 'amdRootKey')) };
  }
}

function startsAttestationConfig({ version }: SourceTree): boolean {
  return reaches(version, '2.8') && !reaches(version, '2.9');
}

/** Up to v2.10 they are a struct's fields, which before v2.10 is marshalled. */
function listOf(loaded: Value): Value[] {
  if (Array.isArray(loaded)) return loaded;
  const struct = loaded instanceof Unknown ? loaded.args[0] : loaded;
  if (!(struct instanceof Struct)) throw new UnknownValue('the loader gives no releases');
  const isOptional = (key: string) => Number(key === 'CSI' || key.startsWith('AWS'));
  return [...struct.fields].sort(([a], [b]) => isOptional(a) - isOptional(b)).flatMap(([, each]) => each ?? []);
}

/** Upstream has changed the case of its fields' names. */
function fieldOf(struct: Value, name: string): Value {
  const fields = struct instanceof Struct ? [...struct.fields] : [];
  return fields.find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1] ?? null;
}

function objectOf(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

/** For what has loops, reads files, or is filled in by a release build. */
function standInsOf({ version }: SourceTree, images: Record<string, string>): Record<string, Value> {
  const providers = Object.values(PROVIDERS).map((name) => [
    `cloudprovider.${name}`,
    Struct.of(name, { String: () => name }),
  ]);
  const getters = Object.entries(images).map(([name, reference]) => [`imageversion.${name}`, () => reference]);
  const textual =
    (name: string, compute: (...args: string[]) => string) =>
    (...args: Value[]) =>
      args.every((each) => typeof each === 'string') ? compute(...args) : new Unknown(name);
  const standIns: Record<string, Value> = {
    'helm.helmFS': null,
    'helm.loadChartsDir': (_files, path = null) => Struct.of('chart', { path }),
    'helm.updateVersions': (chart) => (chart instanceof Struct ? chart.fields.set('stamped', true) : null),
    'helm.ChartLoader.marshalChart': (chart = null) => chart,
    'helm.mergeMaps': (under = null, over = null) => merged(under, over ?? new Map()),
    'constants.VersionInfo': () => version,
    'constants.BinaryVersion': () => version,
    'config.mustParsePEM': textual('a certificate', (text) => text.replaceAll('\\n', '\n')),
    'fmt.Sprintf': textual('fmt.Sprintf', format),
    'path.Join': textual('path.Join', posix.join),
  };
  return { ...standIns, ...Object.fromEntries([...providers, ...getters]) };
}

function merged(under: Value, over: Value): Value {
  if (!(under instanceof Map && over instanceof Map)) return over;
  const result: GoMap = new Map(under);
  for (const [key, value] of over) result.set(key, merged(under.get(key) ?? null, value));
  return result;
}
