/** In the order in which providers are installed. `prefix` starts the label, and `flag` is clusterctl's long flag. */
export const PROVIDER_TYPES = [
  { type: 'CoreProvider', prefix: '', flag: 'core' },
  { type: 'BootstrapProvider', prefix: 'bootstrap-', flag: 'bootstrap', short: 'b' },
  { type: 'ControlPlaneProvider', prefix: 'control-plane-', flag: 'control-plane', short: 'c' },
  { type: 'InfrastructureProvider', prefix: 'infrastructure-', flag: 'infrastructure', short: 'i' },
  { type: 'IPAMProvider', prefix: 'ipam-', flag: 'ipam' },
  { type: 'RuntimeExtensionProvider', prefix: 'runtime-extension-', flag: 'runtime-extension' },
  { type: 'AddonProvider', prefix: 'addon-', flag: 'addon' },
] as const;

export type ProviderType = (typeof PROVIDER_TYPES)[number]['type'];

export interface ProviderSource {
  type: ProviderType;
  name: string;
  /** May hold credentials: show `Releases.sourceOf` instead. */
  url: string;
}

export const CORE_PROVIDER_NAME = 'cluster-api';

export function isProviderType(type: unknown): type is ProviderType {
  return PROVIDER_TYPES.some((each) => each.type === type);
}

/** clusterctl's ManifestLabel, such as `infrastructure-aws`. */
export function labelOf(type: string, name: string): string {
  return `${PROVIDER_TYPES.find((each) => each.type === type)?.prefix ?? ''}${name}`;
}

/** An unknown type sorts last. */
export function typeOrder(type: string): number {
  const index = PROVIDER_TYPES.findIndex((each) => each.type === type);
  return index < 0 ? 99 : index;
}
