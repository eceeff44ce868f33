// idlegrid run clean.ts --input customers.csv --output clean.csv

const longForms = new Map([
  ['st', 'street'],
  ['rd', 'road'],
  ['ave', 'avenue'],
  ['ln', 'lane'],
]);

function tidyWord(word: string): string {
  const whole = longForms.get(word.replace('.', '')) ?? word;
  return whole.charAt(0).toUpperCase() + whole.slice(1);
}

export default function (customer: { id: string; address: string; postcode: string }) {
  if (customer.address.trim() === '') return undefined; // Skipped.

  const postcode = /^([A-Z]{1,2}\d[A-Z\d]?)(\d[A-Z]{2})$/.exec(customer.postcode.toUpperCase().replaceAll(' ', ''));
  if (!postcode) throw new Error(`"${customer.postcode}" is not a postcode`); // Rejected.

  const address = customer.address.trim().toLowerCase().replaceAll(/\r?\n/g, ', ').replaceAll(/\s+/g, ' ');
  return {
    ...customer,
    address: address.replaceAll(/\p{L}+\.?/gu, tidyWord),
    postcode: `${postcode[1]} ${postcode[2]}`,
  };
}
