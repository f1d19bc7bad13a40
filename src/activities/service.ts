import { ApplicationFailure, metricMeter } from '@temporalio/activity';
import type { Approval } from '../api/approval.js';
import { messageOf, PermanentError, Refusal } from '../api/errors.js';
import type { RunNotice } from '../api/run.js';
import type { MaintenanceWindow, WindowState } from '../api/window.js';
import { SourceError } from '../lib/net/http.js';
import { urlWith } from '../lib/text/url.js';
import { digestOfPart, verify } from '../run/statement.js';
import { windowAt } from '../run/window.js';
import type { Dependencies } from './boundary.js';
import { postNotice, webhookUrlOf } from './webhook.js';

/** What an approval has to be for: a run's plan, or the parts of a fleet's wave. */
export type ApprovalSubject = { run: string } & ({ plan: string } | { wave: string; parts: string[][] });

/** The activities that need no cluster. */
export function serviceActivities({ clusters, log }: Dependencies) {
  const { console: link } = clusters.config;
  return {
    /** Null where the console has not signed it, or not for this. */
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

    /** An activity, because time zone rules differ between workers and a replay must not depend on them. */
    async checkWindow(window: MaintenanceWindow): Promise<WindowState> {
      return windowAt(window, Date.now());
    },

    async notify(notice: RunNotice): Promise<void> {
      const { event, run, cluster } = notice;
      const count = (result: string) =>
        metricMeter.createCounter('pawl_notifications', undefined, 'Attempts to notify').add(1, { event, result });
      try {
        const url = webhookUrlOf(clusters.config, process.env);
        if (!url) return;
        await postNotice(url, { ...notice, url: link?.url && urlWith(link.url, 'runs', run).href }, process.env);
        count('sent');
      } catch (error) {
        count('failed');
        log.warn({ run, cluster, step: 'notify', event }, messageOf(error));
        const nonRetryable = error instanceof PermanentError || error instanceof Refusal;
        const nextRetryDelay = (error instanceof SourceError && error.retryAfterMs) || undefined;
        throw ApplicationFailure.create({
          type: 'Notification',
          message: messageOf(error),
          nonRetryable,
          nextRetryDelay,
        });
      }
    },
  };
}
