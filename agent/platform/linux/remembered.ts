/** Answers the same question from memory until the answer is `forMs` old. */
export function remembered<Question extends unknown[], Answer>(
  ask: (...question: Question) => Answer,
  forMs: number,
): (...question: Question) => Answer {
  let last: { key: string; atMs: number; answer: Answer } | undefined;
  return (...question) => {
    const key = JSON.stringify(question);
    const atMs = performance.now();
    if (last?.key !== key || atMs - last.atMs > forMs) last = { key, atMs, answer: ask(...question) };
    return last.answer;
  };
}
