# Makes the samples, which have what DuckDB does not write. Needs pyarrow.
import base64, datetime, decimal
import pyarrow as pa, pyarrow.parquet as pq, pyarrow.parquet.encryption as pe

count = 60
table = pa.table({
    "at": pa.array([datetime.datetime(9999, 12, 31, 23, 59, 59, 999999 - n) for n in range(count)]),
    "word": [f"word{n:03}" for n in range(count)],
    "list": [None if n == 1 else list(range(n % 7)) for n in range(count)],
    "half": pa.array([0.1] * count, pa.float32()).cast(pa.float16()),
    "wide": pa.array([decimal.Decimal("-" + "9" * 60 + ".25")] * count, pa.decimal256(62, 2)),
    "pair": pa.array([b"\x00\xff"] * count, pa.binary(2)),
    "none": pa.nulls(count),
})
options = dict(use_deprecated_int96_timestamps=True, write_page_checksum=True, store_schema=False, write_statistics=False,
               data_page_size=1, write_batch_size=25, use_dictionary=["wide"])
pq.write_table(table, "first-pages.parquet", compression="none", **options)
pq.write_table(table, "second-pages.parquet", compression="zstd", data_page_version="2.0", **options,
               column_encoding={"word": "DELTA_BYTE_ARRAY", "half": "BYTE_STREAM_SPLIT", "list.list.element": "DELTA_BINARY_PACKED"})


class Keys(pe.KmsClient):
    def wrap_key(self, key, name):
        return base64.b64encode(key)


for name, is_plain in [("encrypted", False), ("encrypted-column", True)]:
    settings = pe.EncryptionConfiguration(footer_key="k", column_keys={"k": ["a"]}, plaintext_footer=is_plain, double_wrapping=False)
    secret = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), settings)
    pq.write_table(pa.table({"a": [1]}), f"{name}.parquet", encryption_properties=secret, store_schema=False)
