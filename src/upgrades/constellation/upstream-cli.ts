/** How one part of an upgrade is done with upstream's own CLI, whose commands differ between releases. */
import { reaches } from './versions.js';

type Phase = 'infrastructure' | 'attestationconfig' | 'certsans' | 'helm';

const APPLY = ['infrastructure', 'init', 'attestationconfig', 'certsans', 'helm', 'image', 'k8s'];
const UPGRADE_APPLY = ['infrastructure', 'helm', 'image', 'k8s'];

/** Before v2.11 no phase can be skipped, so the command makes the whole upgrade. */
export function upstreamCommand(version: string, ...wanted: Phase[]): string {
  const skipping = (phases: string[]) => `--skip-phases=${phases.filter((each) => !wanted.includes(each as Phase))}`;
  if (reaches(version, '2.13')) return `\`constellation apply ${skipping(APPLY)}\` with upstream's CLI ${version}`;
  const command = reaches(version, '2.11') ? `upgrade apply ${skipping(UPGRADE_APPLY)}` : 'upgrade apply';
  return `\`constellation ${command}\` with upstream's CLI ${version}`;
}

/** The same, past upstream's own check of the versions. */
export function forcedUpstreamCommand(version: string, ...wanted: Phase[]): string {
  return upstreamCommand(version, ...wanted).replace(' apply', ' apply --force');
}
