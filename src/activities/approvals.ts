import type { Refused } from '../api/activities.js';
import type { Approval } from '../api/approval.js';
import { type HistoryPage, readHistorySchema } from '../api/history.js';
import { readHistory } from '../run/record/history.js';
import { digestOfPart, verify } from '../run/statement.js';
import type { Dependencies } from './dependencies.js';
import { beforeSteps } from './opening.js';

/** What an approval has to be for: a run's plan, or the parts of a fleet's wave. */
export type ApprovalSubject = { run: string } & ({ plan: string } | { wave: string; parts: string[][] });

export function approvalActivities(dependencies: Dependencies) {
  const { console: link } = dependencies.clusters.config;
  return {
    /** Null where the console has not signed it, or not for this. It needs no cluster. */
    async verifyApproval(statement: unknown, subject: ApprovalSubject): Promise<Approval | null> {
      if ('plan' in subject) {
        const signed = await verify(link, statement, 'approve');
        return signed?.act.run === subject.run && signed.act.plan === subject.plan ? signed.by : null;
      }
      const signed = await verify(link, statement, 'approveWave');
      const isSame =
        signed?.act.run === subject.run && String(signed.act.parts) === String(subject.parts.map(digestOfPart));
      return isSame && signed.act.wave === subject.wave ? signed.by : null;
    },

    readRecords(input: unknown): Promise<HistoryPage | Refused> {
      return beforeSteps(dependencies, { schema: readHistorySchema, input }, ({ kube }, asked) =>
        readHistory(kube, asked, link),
      );
    },
  };
}
