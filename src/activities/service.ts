import type { RunNotice } from '../api/run.js';
import type { MaintenanceWindow, WindowState } from '../api/window.js';
import type { Dependencies } from './dependencies.js';

export function serviceActivities(_dependencies: Dependencies) {
  return {
    async checkWindow(_window: MaintenanceWindow): Promise<WindowState> {
      throw new Error('Maintenance windows are not implemented.');
    },
    async notify(_notice: RunNotice): Promise<void> {
      throw new Error('Notifications are not implemented.');
    },
  };
}
