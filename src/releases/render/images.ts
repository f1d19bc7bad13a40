import { say } from '../../api/reasons.js';
import type { ImageOverride } from '../../config/clusterctl-sections.js';
import { type KubeObject, nameOf } from '../../kube/objects.js';
import { edit } from '../../kube/paths.js';
import { CONTAINERS, manifestRefusal } from './manifest.js';

export interface Image {
  /** Everything before the last path segment. */
  repository: string;
  name: string;
  tag: string | undefined;
  digest: string | undefined;
}

const IMAGE = /^([^\s@]+)\/([a-z0-9][a-z0-9._-]*)(?::(\w[\w.-]{0,127}))?(?:@([a-z0-9]+:[0-9a-fA-F]{32,}))?$/;

/** Undefined unless the reference is fully qualified, with a registry host. */
export function parseImage(reference: string): Image | undefined {
  const [, repository, name, tag, digest] = IMAGE.exec(reference) ?? [];
  if (!repository || !name || !/^(localhost(\/|$)|[^/]*[.:])/.test(repository)) return undefined;
  return { repository, name, tag, digest };
}

/** Like clusterctl, looks only at the containers of Deployments and DaemonSets, and keeps a digest under a new tag. */
export function overrideImages(
  object: KubeObject,
  overrideFor: (name: string) => ImageOverride,
  source: string,
): KubeObject {
  if (object.kind !== 'Deployment' && object.kind !== 'DaemonSet') return object;
  const change = (reference: unknown) => {
    const image = parseImage(String(reference));
    if (!image) {
      const fault = say`${{ object: nameOf(object) }} has the image "${{ image: String(reference) }}", which is not of the form registry/name:tag`;
      throw manifestRefusal('manifest/image', source, fault);
    }
    const { repository, name, tag, digest } = { ...image, ...overrideFor(image.name) };
    return `${repository.replace(/\/$/, '')}/${name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
  };
  return CONTAINERS.reduce((result, path) => edit(result, [...path, 'image'], change), object);
}
