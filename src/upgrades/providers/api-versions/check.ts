/** Who outside the providers would still ask for an API version that the run stops serving. */
import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { typeOf } from '../../../kube/crds.js';
import { type KubeType, versionOf } from '../../../kube/objects.js';
import { about, finding, orPass, unknown, warning } from '../../../run/checks.js';
import type { PlanContext } from '../../../run/operation.js';
import { apart } from '../../../run/plan/evidence.js';
import { faultText } from '../../../run/reporting.js';
import { type CrdChange, STOP_BETWEEN, typesThatGoAway } from '../checks/objects.js';
import { filesNaming } from './files.js';
import { type IsOld, type Writer, writersOf } from './writers.js';

const EXAMPLES = 3;

export async function checkApiVersions(context: PlanContext, changes: CrdChange[]): Promise<Check[]> {
  const going = typesThatGoAway(changes);
  if (going.size === 0) return [];
  const apiVersions = [...new Set([...going].map((type) => type.replace(/\/\w+$/, '')))].sort();
  const isOld: IsOld = ({ apiVersion, kind }) =>
    kind ? going.has(`${apiVersion}/${kind}`) : apiVersions.includes(apiVersion);
  const types: KubeType[] = changes.filter((each) => typesThatGoAway([each]).size > 0).map(({ live }) => typeOf(live));
  const [{ writers, unread }, files] = await Promise.all([
    apart(context.kube, (own) => writersOf(own, types, isOld)),
    context.session.settings.git ? checkFiles(context, apiVersions, isOld) : [],
  ]);
  context.signal.throwIfAborted();
  const unseen = unread.map(({ kind, why }) => {
    const text = say`pawl cannot tell who writes each ${{ kind }} in a version that goes away. ${why}`;
    return about(kind, unknown('api-versions/unread', text, 'Let pawl list them, and bring their provider up.'));
  });
  const restart = say`After this upgrade ${{ apiVersions }} is no longer served for some kinds, and the garbage collector may miss their objects until it restarts.`;
  return [
    ...orPass(
      'api-versions',
      [...writers.map(checkWriter), ...unseen, ...files],
      'No client was seen to write a version that goes away.',
    ),
    warning(
      'garbage-collector/restart',
      restart,
      "Afterwards, restart the management cluster's kube-controller-manager. A rollout of its control plane does that.",
    ),
  ];
}

/** A client that wrote once may be long gone, so only a tool that syncs refuses the plan. */
function checkWriter({ manager, syncs, apiVersions, count, examples }: Writer): Check {
  const text = say`${{ manager }} last wrote ${{ objects: listed(examples, EXAMPLES, count), count }} as ${{ apiVersions }}, which goes away.`;
  const remedy = `Move its manifests or its code to the newer version. The record changes only with its next write. ${STOP_BETWEEN}`;
  return about(manager, finding(syncs ? 'fail' : 'warn', 'api-versions/written', text, remedy));
}

async function checkFiles(context: PlanContext, apiVersions: string[], isOld: IsOld): Promise<Check[]> {
  const unseen = (why: string) => {
    const text = say`pawl cannot tell whether files in Git name a version that goes away. ${why}`;
    return about('git', unknown('api-versions/git-unread', text, `Search them for ${listed(apiVersions)} yourself.`));
  };
  try {
    const { files, tooLarge } = await filesNaming(context, [...new Set(apiVersions.map(versionOf))], isOld);
    const found = [true, false].flatMap((isOwn) => {
      const some = files.filter((file) => file.isOwn === isOwn);
      const [paths, types] = [some.map(({ path }) => path), [...new Set(some.flatMap((file) => file.types))]];
      const text = say`Git has ${{ types }}, which goes away, in ${{ files: paths, count: paths.length }}.`;
      const remedy = `Move ${isOwn ? 'them' : 'those that this management cluster uses'} to the newer version. ${STOP_BETWEEN}`;
      return some.length > 0 ? about('git', finding(isOwn ? 'fail' : 'warn', 'api-versions/in-git', text, remedy)) : [];
    });
    return tooLarge.length > 0 ? [...found, unseen(`Too large to read: ${listed(tooLarge)}.`)] : found;
  } catch (error) {
    return [unseen(faultText(error))];
  }
}
