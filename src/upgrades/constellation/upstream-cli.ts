/** How one part of an upgrade is done with upstream's own CLI, whose commands differ between releases. */
import { type Advice, advice, command } from '../../api/remedies.js';
import { reaches } from './versions.js';

type Phase = 'infrastructure' | 'attestationconfig' | 'certsans' | 'helm';

const APPLY = ['infrastructure', 'init', 'attestationconfig', 'certsans', 'helm', 'image', 'k8s'];
const UPGRADE_APPLY = ['infrastructure', 'helm', 'image', 'k8s'];

/** Before v2.11 no phase can be skipped, so the command makes the whole upgrade. `force` skips its check of the versions. */
export function upstreamCommand(version: string, wanted: Phase[], { force = false } = {}): Advice {
  const [verb, phases] = reaches(version, '2.13') ? [['apply'], APPLY] : [['upgrade', 'apply'], UPGRADE_APPLY];
  const skipped = phases.filter((each) => !wanted.includes(each as Phase));
  const flags = [...(force ? ['--force'] : []), ...(reaches(version, '2.11') ? [`--skip-phases=${skipped}`] : [])];
  return advice`\`${command`constellation ${verb} ${flags}`}\` with upstream's CLI ${version}`;
}
