"""Writes a Llama-style model as a float32 GGUF file, so that llama.cpp can run the very weights that the study does.

python to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct SmolLM2-135M-Instruct.gguf
"""

import sys
import tempfile

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main(name, path):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = AutoTokenizer.from_pretrained(name)
        tokenizer.save_pretrained(folder)
        writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(config.vocab_size))))
        kinds = [gguf.TokenType.NORMAL, gguf.TokenType.CONTROL]
        writer.add_token_types([kinds[token in tokenizer.added_tokens_decoder] for token in range(config.vocab_size)])
        gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in model.named_parameters():
        weight = weight.detach()
        if "q_proj" in key or "k_proj" in key:  # transformers rotates a head's halves, and llama.cpp adjacent pairs
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(key, try_suffixes=(".weight",)), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
