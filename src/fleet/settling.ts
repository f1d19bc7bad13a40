/** New controllers take a while to report on every Machine, and until then a plan finds its cluster not settled. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { MemberSurvey, SurveyRequest } from './state.js';

const LOOK_EVERY_MS = 5000;

/** Plans again for as long as that is why it is refused, up to `settleBy`. */
export async function onceSettled(
  survey: (isFirst: boolean) => Promise<MemberSurvey>,
  { settleBy = 0 }: Pick<SurveyRequest, 'settleBy'>,
  signal: AbortSignal,
): Promise<MemberSurvey> {
  for (let isFirst = true; ; isFirst = false) {
    const found = await survey(isFirst);
    const leftMs = settleBy - Date.now();
    if (found.state !== 'refused' || found.code !== 'settled/not-yet' || leftMs <= 0) return found;
    await sleep(Math.min(LOOK_EVERY_MS, leftMs), undefined, { signal });
  }
}
