import type { VNode } from 'preact';

interface Props<Value> {
  label: string;
  options: (readonly [value: Value, text: string])[];
  value: Value;
  onChange: (value: Value) => void;
}

export function Choice<Value>({ label, options, value, onChange }: Props<Value>): VNode {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map(([each, text]) => (
        <button type="button" aria-pressed={each === value} onClick={() => onChange(each)}>
          {text}
        </button>
      ))}
    </div>
  );
}
