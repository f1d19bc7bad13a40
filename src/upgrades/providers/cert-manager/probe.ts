import type { StepResult } from '../../../api/activities.js';
import { KubeError, UnknownKindError } from '../../../kube/errors.js';
import { conditionOf, dig, type KubeObject, type ObjectRef, refOf } from '../../../kube/objects.js';
import { SECRET } from '../../../kube/types.js';
import { HOME, MANAGED_BY_PAWL, RUN_LABEL } from '../../../run/home.js';
import type { StepContext } from '../../../run/operation.js';

const API = 'cert-manager.io/v1';
const ISSUED = 'issued';

export function certificateProbeOf(run: string): { issuer: KubeObject; certificate: KubeObject; secret: ObjectRef } {
  const name = `${run}-probe`;
  const metadata = { name, namespace: HOME, labels: { ...MANAGED_BY_PAWL, [RUN_LABEL]: run } };
  const spec = {
    secretName: name,
    dnsNames: ['probe.pawl.invalid'],
    privateKey: { algorithm: 'ECDSA' },
    issuerRef: { name },
  };
  return {
    issuer: { apiVersion: API, kind: 'Issuer', metadata, spec: { selfSigned: {} } },
    certificate: { apiVersion: API, kind: 'Certificate', metadata, spec },
    secret: { ...SECRET, name, namespace: HOME },
  };
}

/** Has a certificate issued, which takes cert-manager's CRDs, webhook, CA injector and controller. */
export async function probeIssuing(context: StepContext<unknown>): Promise<StepResult> {
  const { kube, writer, run } = context;
  const { issuer, certificate, secret } = certificateProbeOf(run);
  try {
    if (context.cursor !== ISSUED) {
      let live = await kube.get(refOf(certificate));
      if (!live) {
        await writer.ensure(issuer);
        live = await writer.add(certificate);
      }
      const ready = conditionOf(live, 'Ready');
      if (ready?.status !== 'True' || !dig(await kube.get(secret), 'data', 'tls.crt')) {
        return {
          state: 'waiting',
          on: `cert-manager to issue a test certificate in ${HOME}${ready?.message ? ` (${ready.message})` : ''}`,
        };
      }
      context.save(ISSUED);
    }
    await removeCertificateProbe(context);
    return { state: 'done' };
  } catch (error) {
    const starting =
      error instanceof UnknownKindError || (error instanceof KubeError && /failed calling webhook/.test(error.message));
    if (starting) return { state: 'waiting', on: `cert-manager's webhook: ${error.message}` };
    throw error;
  }
}

export async function removeCertificateProbe({ kube, writer, run }: StepContext<unknown>): Promise<void> {
  const { issuer, certificate, secret } = certificateProbeOf(run);
  // The Secret goes last, or cert-manager would issue it again.
  for (const ref of [refOf(certificate), refOf(issuer), secret]) {
    const live = await kube.get(ref);
    if (live) await writer.delete(live);
  }
}
