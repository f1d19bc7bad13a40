import { expect, test } from 'vitest';
import { isUnchanged, withPlainDefaults } from '../../../src/upgrades/providers/install/next-object.js';

const service = (spec) => ({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'a' }, spec });
const WANTED = service({ ports: [{ port: 443, targetPort: 'webhook' }] });
const STORED = {
  ports: [{ port: 443, targetPort: 'webhook', protocol: 'TCP' }],
  type: 'ClusterIP',
  sessionAffinity: 'None',
  internalTrafficPolicy: 'Cluster',
  clusterIP: '10.0.0.1',
  ipFamilyPolicy: 'SingleStack',
};

test.each([
  [{}, true],
  [{ type: 'NodePort' }, false],
  [{ sessionAffinity: 'ClientIP' }, false],
  [{ clusterIP: 'None' }, false],
  [{ ports: [{ port: 443, targetPort: 'webhook', protocol: 'UDP' }] }, false],
])('a Service with its defaults and %j is seen to be unchanged: %s', (more, expected) => {
  const live = service({ ...STORED, ...more });
  expect(isUnchanged(withPlainDefaults(WANTED, live), live)).toBe(expected);
});
