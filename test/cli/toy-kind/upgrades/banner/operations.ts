import { z } from 'zod';
import type { StepResult } from '../../api/activities.js';
import { runOptions } from '../../api/options.js';
import { dig } from '../../kube/objects.js';
import { CONFIG_MAP } from '../../kube/types.js';
import { WHOLE_CLUSTER } from '../../run/lock/table.js';
import type { StepContext } from '../../run/operation.js';
import type { Upgrade } from '../kind.js';

const metadata = { namespace: 'default', name: 'banner' };
const BANNER = { ...CONFIG_MAP, ...metadata };
const input = z.strictObject({ ...runOptions, text: z.string().max(20) });

const setBanner: Upgrade<z.output<typeof input>> = {
  type: 'setBanner',
  input,
  waivable: [],
  scopeOf: () => WHOLE_CLUSTER,
  async plan({ kube }, { text }) {
    const changes = dig(await kube.get(BANNER), 'data', 'text') !== text;
    return { changes, summary: [`banner: ${text}`], checks: [], details: {}, pinned: { text } };
  },
  judgeUndo: async () => ({ state: 'allowed', undo: {} }),
  faultsOf: async (kube) => ((await kube.get(BANNER)) ? [] : ['There is no banner.']),
};

export const operations = [setBanner];

export const steps = {
  async writeBanner({ writer, pinned }: StepContext<{ text: string }>): Promise<StepResult> {
    await writer.upsert(BANNER, (live) => ({ ...CONFIG_MAP, metadata, ...live, data: pinned }));
    return { state: 'done' };
  },
};
