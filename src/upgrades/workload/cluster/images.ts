import { refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice } from '../../../api/remedies.js';
import { dig, isJsonObject, type KubeType } from '../../../kube/objects.js';
import type { Path } from '../../../kube/paths.js';
import { setOption } from '../options.js';
import { type Edit, parsePath } from './edits.js';
import { groupKindOf } from './kinds.js';

/** Where a provider keeps the machine image. Paths are below `spec.template.spec`, or the `spec` of a pool. */
interface ImageField {
  /** Any of these pins the image, so that it does not follow the Kubernetes version. */
  pins: string[];
  /** The fields to write, by path. Null removes another form of the image, which would conflict or win. */
  write(image: string, spec: unknown): Record<string, unknown>;
  /** A field that describes the image, and is wrong unless it changes too. */
  companion?: string;
}

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const isUrl = (image: string) => image.includes('://');
const at = (spec: unknown, path: string) => dig(spec, ...parsePath(path));

function plain(path: string, ...alsoPins: string[]): ImageField {
  return { pins: [path, ...alsoPins], write: (image) => ({ [path]: image }) };
}

function aws(ami: string): ImageField {
  return { pins: [`${ami}.id`], write: (image) => ({ [`${ami}.id`]: image, [`${ami}.eksLookupType`]: null }) };
}

function azure(root: string): ImageField {
  const forms = ['computeGallery', 'sharedGallery', 'marketplace'];
  return {
    pins: [`${root}.id`, ...forms.map((form) => `${root}.${form}.version`)],
    write(image, spec) {
      if (image.startsWith('/')) return { [root]: { id: image } };
      const form = forms.find((each) => at(spec, `${root}.${each}`));
      if (form) return { [`${root}.${form}.version`]: image };
      throw refusal(
        'image/not-azure-id',
        say`"${{ image }}" is not an Azure resource id, and there is no gallery or marketplace image that it could be a version of.`,
        advice`Give a resource id, or use ${setOption({ path: root, value: 'JSON' })}.`,
      );
    },
  };
}

const openStack: ImageField = {
  pins: ['image.id', 'image.filter.name', 'image.filter.tags', 'image.imageRef.name'],
  write(image, spec) {
    if (UUID.test(image)) return { image: { id: image } };
    return { image: at(spec, 'image.imageRef') ? { imageRef: { name: image } } : { filter: { name: image } } };
  },
};

const metal3: ImageField = {
  pins: ['image.url'],
  companion: 'image.checksum',
  write(image, spec) {
    const { url, checksum } = (at(spec, 'image') ?? {}) as { url?: string; checksum?: string };
    // A checksum file that is named after the image moves with it.
    return {
      'image.url': image,
      ...(url && checksum?.startsWith(url) && { 'image.checksum': image + checksum.slice(url.length) }),
    };
  },
};

const hcloud: ImageField = {
  pins: ['imageName', 'imageURL'],
  write: (image) =>
    isUrl(image) ? { imageURL: image, imageName: null } : { imageName: image, imageURL: null, imageURLCommand: null },
};

const hetznerBareMetal: ImageField = {
  pins: ['installImage.image.url', 'installImage.image.path', 'installImage.image.name'],
  write(image) {
    const name = image.replace(/^.*\/|\.(tar|tgz|tbz|txz)\b.*$/g, '').replace(/[^\w.-]/g, '-');
    return { 'installImage.image': isUrl(image) ? { url: image, name } : { path: image } };
  },
};

const proxmox: ImageField = {
  pins: ['templateID', 'templateSelector.matchTags'],
  write: (image) =>
    /^\d+$/.test(image)
      ? { templateID: Number(image), templateSelector: null }
      : { 'templateSelector.matchTags': image.split(','), templateID: null, sourceNode: null },
};

const GROUP = 'infrastructure.cluster.x-k8s.io';

const FIELDS = new Map<string, ImageField>([
  [`AWSMachineTemplate.${GROUP}`, aws('ami')],
  [`AWSMachinePool.${GROUP}`, aws('awsLaunchTemplate.ami')],
  [`AWSManagedMachinePool.${GROUP}`, aws('awsLaunchTemplate.ami')],
  [`AzureMachineTemplate.${GROUP}`, azure('image')],
  [`AzureMachinePool.${GROUP}`, azure('template.image')],
  [`VSphereMachineTemplate.${GROUP}`, plain('template')],
  [`VSphereMachineTemplate.vmware.${GROUP}`, plain('imageName')],
  [`OpenStackMachineTemplate.${GROUP}`, openStack],
  [`GCPMachineTemplate.${GROUP}`, plain('image', 'imageFamily')],
  [`Metal3MachineTemplate.${GROUP}`, metal3],
  [`HCloudMachineTemplate.${GROUP}`, hcloud],
  [`HetznerBareMetalMachineTemplate.${GROUP}`, hetznerBareMetal],
  [`ProxmoxMachineTemplate.${GROUP}`, proxmox],
  [`DockerMachineTemplate.${GROUP}`, plain('customImage')],
  [`DockerMachinePool.${GROUP}`, plain('template.customImage')],
  [`DevMachineTemplate.${GROUP}`, plain('backend.docker.customImage')],
]);

function fieldOf(type: KubeType): ImageField | undefined {
  return FIELDS.get(groupKindOf(type));
}

export function knowsImageOf(type: KubeType): boolean {
  return fieldOf(type) !== undefined;
}

export function imagePathsOf(type: KubeType): Path[] {
  return fieldOf(type)?.pins.map(parsePath) ?? [];
}

export function imageEdits(type: KubeType, image: string, spec: unknown): Edit[] {
  const fields = fieldOf(type)?.write(image, spec) ?? {};
  return Object.entries(fields).map(([path, value]) => ({ path: parsePath(path), value }));
}

/** The image that a spec pins, as text, or undefined where it pins none or the provider is unknown. */
export function pinnedImage(type: KubeType, spec: unknown): string | undefined {
  const values = imagePathsOf(type).map((path) => dig(spec, ...path));
  const pinned = values.find((value) => value !== undefined && value !== '' && !isJsonObject(value));
  return pinned === undefined ? undefined : String(pinned);
}

/** A field that still describes the old image. */
export function staleCompanion(type: KubeType, before: unknown, after: unknown): string | undefined {
  const companion = fieldOf(type)?.companion;
  if (!companion || pinnedImage(type, before) === pinnedImage(type, after)) return undefined;
  return at(after, companion) && at(after, companion) === at(before, companion) ? companion : undefined;
}
