import { isCrd } from '../../../kube/crds.js';
import { nameOf } from '../../../kube/objects.js';
import { dumpYaml } from '../../../lib/text/yaml.js';
import type { PlanContext } from '../../../run/operation.js';
import type { Installation } from '../install/installation.js';
import type { ProvidersPin } from '../pinned.js';

/** For `--export`: each release as the run would install it, with no Secret and no secret value. */
export function exportReleases({ exported, session }: PlanContext, pinned: ProvidersPin): void {
  if (!exported) return;
  const add = (folder: string, { name, version, objects, dropped }: Installation) => {
    const documents = objects
      .filter(({ kind }) => kind !== 'Secret')
      .map((object) => ({ object, text: dumpYaml(object) }))
      // A region or a user name from a Secret may also be a word of a CRD's descriptions.
      .map((each) => ({ ...each, clean: isCrd(each.object) ? each.text : session.redactor.text(each.text) }));
    const notes = [
      ...objects.filter(({ kind }) => kind === 'Secret').map((secret) => `Left out: ${nameOf(secret)}`),
      ...documents
        .filter(({ text, clean }) => text !== clean)
        .map(({ object }) => `Has [redacted] values: ${nameOf(object)}`),
      ...dropped.map((ref) => `No longer part of it: ${nameOf(ref)}`),
    ];
    const header = [`${name} ${version}`, ...notes].map((line) => `# ${line}\n`).join('');
    exported.set(`${folder}/${name}.yaml`, header + documents.map(({ clean }) => `---\n${clean}`).join(''));
  };
  if (pinned.certManager) add('.', pinned.certManager);
  for (const [index, hop] of pinned.hops.entries())
    for (const installation of hop.filter(({ operator }) => !operator)) add(`hop-${index + 1}`, installation);
}
