/** Waits until the work has ended in any way, or the time is up. It leaves no timer to keep the process alive. */
export async function waitAtMost(seconds: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise((resolve) => {
    timer = setTimeout(resolve, Math.max(seconds, 0) * 1000);
  });
  await Promise.race([work.catch(() => {}), timeUp]);
  clearTimeout(timer);
}
