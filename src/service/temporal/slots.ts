import { EventEmitter, once } from 'node:events';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit } from '@temporalio/worker';
import { WATCH_STEP } from '../../api/activities.js';

/** Lets `size` activities work at once. One that sleeps gives its slot back, or sleeping runs would keep controls out. */
export function activitySlots(size: number): CustomSlotSupplier<ActivitySlotInfo> {
  const held = new Set<SlotPermit>();
  const events = new EventEmitter().setMaxListeners(0);
  const tryReserveSlot = () => {
    if (held.size >= size) return null;
    const permit = {};
    held.add(permit);
    return permit;
  };
  const releaseSlot = ({ permit }: { permit: SlotPermit }) => {
    if (held.delete(permit)) events.emit('free');
  };
  return {
    type: 'custom',
    async reserveSlot(_context, signal) {
      for (;;) {
        const permit = tryReserveSlot();
        if (permit) return permit;
        await once(events, 'free', { signal }).catch(() => signal.throwIfAborted());
      }
    },
    tryReserveSlot,
    markSlotUsed: (used) => used.slotInfo.activityType === WATCH_STEP && releaseSlot(used),
    releaseSlot,
  };
}
